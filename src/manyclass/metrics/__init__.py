"""Measures of any classifier's output."""

from manyclass.metrics.auditing import Audit, audit
from manyclass.metrics.comparison import Comparison, compare
from manyclass.metrics.confusions import Confusion
from manyclass.metrics.disagreement import Disagreement, disagreement
from manyclass.metrics.evaluation import Evaluation, evaluate
from manyclass.metrics.label_sets import SetEvaluation, evaluate_sets
from manyclass.metrics.measures import brier_score, classwise_ece, ece, log_loss, top_k_accuracy
from manyclass.metrics.paths import PathEvaluation, evaluate_paths
from manyclass.metrics.set_comparison import SetComparison, compare_sets

__all__ = [
    "Audit",
    "Comparison",
    "Confusion",
    "Disagreement",
    "Evaluation",
    "PathEvaluation",
    "SetComparison",
    "SetEvaluation",
    "audit",
    "brier_score",
    "classwise_ece",
    "compare",
    "compare_sets",
    "disagreement",
    "ece",
    "evaluate",
    "evaluate_paths",
    "evaluate_sets",
    "log_loss",
    "top_k_accuracy",
]
