"""Linear-chain models of sequences."""
