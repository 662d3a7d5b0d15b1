"""From probabilities to decisions: thresholds, conformal sets, costs, priors and novelty."""
