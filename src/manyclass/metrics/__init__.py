"""Measures of any classifier's output."""

from manyclass.metrics.evaluation import Evaluation, evaluate
from manyclass.metrics.measures import brier_score, classwise_ece, ece, log_loss, top_k_accuracy

__all__ = ["Evaluation", "brier_score", "classwise_ece", "ece", "evaluate", "log_loss", "top_k_accuracy"]
