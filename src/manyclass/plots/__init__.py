"""Matplotlib figures of any classifier or its output. Each draws on `ax`, and returns it."""

from manyclass.plots.confidence import acceptance, reliability
from manyclass.plots.confusions import confusion_matrix, dendrogram
from manyclass.plots.path import regularization_path
from manyclass.plots.regions import decision_regions
from manyclass.plots.separation import precision_recall, roc, score_densities

__all__ = [
    "acceptance",
    "confusion_matrix",
    "decision_regions",
    "dendrogram",
    "precision_recall",
    "regularization_path",
    "reliability",
    "roc",
    "score_densities",
]
