"""Measures of any classifier's output."""

from manyclass.metrics.auditing import Audit, audit
from manyclass.metrics.comparison import Comparison, compare
from manyclass.metrics.confusions import Confusion
from manyclass.metrics.evaluation import Evaluation, evaluate
from manyclass.metrics.measures import brier_score, classwise_ece, ece, log_loss, top_k_accuracy

__all__ = [
    "Audit",
    "Comparison",
    "Confusion",
    "Evaluation",
    "audit",
    "brier_score",
    "classwise_ece",
    "compare",
    "ece",
    "evaluate",
    "log_loss",
    "top_k_accuracy",
]
