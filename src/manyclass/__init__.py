"""Fast, calibrated classification with many classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manyclass.auto.auditing import audit
    from manyclass.auto.classifier import AutoClassifier
    from manyclass.features.embeddings.images import ImageFeatures
    from manyclass.features.embeddings.sentences import SentenceEmbeddings
    from manyclass.features.tabular.estimator import TableFeatures
    from manyclass.features.text.estimator import TextFeatures
    from manyclass.meta.calibrated.estimator import Calibrated
    from manyclass.meta.hierarchical.estimator import Hierarchical
    from manyclass.meta.multiclass.one_vs_all import OneVsAll
    from manyclass.meta.multiclass.one_vs_one import OneVsOne
    from manyclass.meta.multiclass.output_codes import OutputCodes
    from manyclass.meta.multilabel.estimator import MultiLabel
    from manyclass.models.ensemble.boosting import GradientBoosting
    from manyclass.models.ensemble.forest import RandomForest
    from manyclass.models.generative.discriminant import GaussianDiscriminant
    from manyclass.models.generative.naive_bayes import NaiveBayes
    from manyclass.models.kernel.svm import KernelSVM
    from manyclass.models.label_tree.estimator import LabelTree
    from manyclass.models.linear.logistic import LogisticRegression
    from manyclass.models.linear.perceptron import Perceptron
    from manyclass.models.linear.robust_regression import RobustRegression
    from manyclass.models.linear.svm import LinearSVM
    from manyclass.models.neighbors.estimator import KNeighbors
    from manyclass.models.sequence.estimator import SequenceClassifier
    from manyclass.models.tree.estimator import DecisionTree
    from manyclass.report.report import Report
    from manyclass.runtime.persistence import load, save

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
    "Calibrated": "meta.calibrated.estimator",
    "DecisionTree": "models.tree.estimator",
    "GaussianDiscriminant": "models.generative.discriminant",
    "GradientBoosting": "models.ensemble.boosting",
    "Hierarchical": "meta.hierarchical.estimator",
    "ImageFeatures": "features.embeddings.images",
    "KNeighbors": "models.neighbors.estimator",
    "KernelSVM": "models.kernel.svm",
    "LabelTree": "models.label_tree.estimator",
    "LinearSVM": "models.linear.svm",
    "LogisticRegression": "models.linear.logistic",
    "MultiLabel": "meta.multilabel.estimator",
    "NaiveBayes": "models.generative.naive_bayes",
    "OneVsAll": "meta.multiclass.one_vs_all",
    "OneVsOne": "meta.multiclass.one_vs_one",
    "OutputCodes": "meta.multiclass.output_codes",
    "Perceptron": "models.linear.perceptron",
    "Report": "report.report",
    "RandomForest": "models.ensemble.forest",
    "RobustRegression": "models.linear.robust_regression",
    "SentenceEmbeddings": "features.embeddings.sentences",
    "SequenceClassifier": "models.sequence.estimator",
    "TableFeatures": "features.tabular.estimator",
    "TextFeatures": "features.text.estimator",
    "audit": "auto.auditing",
    "load": "runtime.persistence",
    "save": "runtime.persistence",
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
