"""Matplotlib figures of any classifier's output. Each takes what `metrics` takes, draws on `ax`, and returns it."""

from manyclass.plots.confidence import acceptance, reliability
from manyclass.plots.separation import precision_recall, roc, score_densities

__all__ = ["acceptance", "precision_recall", "reliability", "roc", "score_densities"]
