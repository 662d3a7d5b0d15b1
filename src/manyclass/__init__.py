"""Fast, calibrated classification with many classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manyclass import metrics, plots
    from manyclass.auto.auditing import audit
    from manyclass.auto.classifier import AutoClassifier
    from manyclass.features.images import ImageFeatures
    from manyclass.features.sentences import SentenceEmbeddings
    from manyclass.features.table import TableFeatures
    from manyclass.features.text import TextFeatures
    from manyclass.files.model_file import load, save
    from manyclass.models.discriminant import GaussianDiscriminant
    from manyclass.models.ensemble.boosting import GradientBoosting
    from manyclass.models.ensemble.forest import RandomForest
    from manyclass.models.kernel_svm import KernelSVM
    from manyclass.models.label_tree import LabelTree
    from manyclass.models.linear_svm import LinearSVM
    from manyclass.models.logistic import LogisticRegression
    from manyclass.models.naive_bayes import NaiveBayes
    from manyclass.models.neighbours import KNeighbors
    from manyclass.models.perceptron import Perceptron
    from manyclass.models.robust_regression import RobustRegression
    from manyclass.models.sequence import SequenceClassifier
    from manyclass.models.tree import DecisionTree
    from manyclass.report.report import Report
    from manyclass.strategies.calibrated import Calibrated
    from manyclass.strategies.hierarchical import Hierarchical
    from manyclass.strategies.multi_label import MultiLabel
    from manyclass.strategies.one_vs_all import OneVsAll
    from manyclass.strategies.one_vs_one import OneVsOne
    from manyclass.strategies.output_codes import OutputCodes

__all__ = [
    "AutoClassifier",
    "Calibrated",
    "DecisionTree",
    "GaussianDiscriminant",
    "GradientBoosting",
    "Hierarchical",
    "ImageFeatures",
    "KNeighbors",
    "KernelSVM",
    "LabelTree",
    "LinearSVM",
    "LogisticRegression",
    "MultiLabel",
    "NaiveBayes",
    "OneVsAll",
    "OneVsOne",
    "OutputCodes",
    "Perceptron",
    "RandomForest",
    "Report",
    "RobustRegression",
    "SentenceEmbeddings",
    "SequenceClassifier",
    "TableFeatures",
    "TextFeatures",
    "audit",
    "load",
    "metrics",
    "plots",
    "save",
]

# Imported on first use, so that `manyclass --help` need not wait for scikit-learn and Numba.
_HOMES = {
    "AutoClassifier": "auto.classifier",
    "Calibrated": "strategies.calibrated",
    "DecisionTree": "models.tree",
    "GaussianDiscriminant": "models.discriminant",
    "GradientBoosting": "models.ensemble.boosting",
    "Hierarchical": "strategies.hierarchical",
    "ImageFeatures": "features.images",
    "KNeighbors": "models.neighbours",
    "KernelSVM": "models.kernel_svm",
    "LabelTree": "models.label_tree",
    "LinearSVM": "models.linear_svm",
    "LogisticRegression": "models.logistic",
    "MultiLabel": "strategies.multi_label",
    "NaiveBayes": "models.naive_bayes",
    "OneVsAll": "strategies.one_vs_all",
    "OneVsOne": "strategies.one_vs_one",
    "OutputCodes": "strategies.output_codes",
    "Perceptron": "models.perceptron",
    "Report": "report.report",
    "RandomForest": "models.ensemble.forest",
    "RobustRegression": "models.robust_regression",
    "SentenceEmbeddings": "features.sentences",
    "SequenceClassifier": "models.sequence",
    "TableFeatures": "features.table",
    "TextFeatures": "features.text",
    "audit": "auto.auditing",
    "load": "files.model_file",
    "save": "files.model_file",
}


def __getattr__(name: str) -> Any:
    if name in ("metrics", "plots"):
        return import_module(f"manyclass.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("manyclass")
    if name in _HOMES:
        return getattr(import_module(f"manyclass.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'manyclass' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
