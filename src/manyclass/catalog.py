"""The one list of estimators: each tag in model files, and where its class lies. Nothing is imported until it is used.

An estimator's fitted half, which predicts without scikit-learn, is in the `model.py` of the same folder.
"""

from collections import ChainMap
from importlib import import_module
from typing import Any

# The model families, by the names that `--estimator` takes. The automatic choice tries them in this order.
FAMILIES = {
    "boosting": "models.ensemble.boosting.GradientBoosting",
    "neural-network": "models.network.estimator.NeuralNetwork",
    "linear-svm": "models.linear.svm.LinearSVM",
    "bayes-svm": "models.linear.bayes_svm.BayesSVM",
    "logistic": "models.linear.logistic.LogisticRegression",
    "forest": "models.ensemble.forest.RandomForest",
    "kernel-svm": "models.kernel.svm.KernelSVM",
    "neighbors": "models.neighbors.estimator.KNeighbors",
    "gaussian-discriminant": "models.generative.discriminant.GaussianDiscriminant",
    "decision-tree": "models.tree.estimator.DecisionTree",
    "naive-bayes": "models.generative.naive_bayes.NaiveBayes",
    "label-tree": "models.label_tree.estimator.LabelTree",
    "hierarchical": "meta.hierarchical.estimator.Hierarchical",
    "perceptron": "models.linear.perceptron.Perceptron",
    "robust-regression": "models.linear.robust_regression.RobustRegression",
    "one-vs-all": "meta.multiclass.one_vs_all.OneVsAll",
    "one-vs-one": "meta.multiclass.one_vs_one.OneVsOne",
    "output-codes": "meta.multiclass.output_codes.OutputCodes",
}
_OTHER_MODELS = {
    "multi-label": "meta.multilabel.estimator.MultiLabel",
    "sequence": "models.sequence.estimator.SequenceClassifier",
}
_OTHER_PUBLIC = {
    "auto": "auto.classifier.AutoClassifier",
    "calibrated": "meta.calibrated.estimator.Calibrated",
    "table-features": "features.tabular.estimator.TableFeatures",
    "text-features": "features.text.estimator.TextFeatures",
    "image-features": "features.embeddings.estimators.ImageFeatures",
    "sentence-embeddings": "features.embeddings.estimators.SentenceEmbeddings",
}
_PRIVATE = {  # those that only `train` or `AutoClassifier` makes
    "auto-chain": "auto.classifier.AutoChain",
    "auto-label-sets": "auto.label_sets.AutoLabelSets",
    "table-regression": "auto.regressor.TableRegression",
}
_MODELS = ChainMap(_OTHER_MODELS, FAMILIES)  # views, so that `FAMILIES` is the only place that lists a family
PUBLIC = _MODELS.new_child(_OTHER_PUBLIC)
_ESTIMATORS = PUBLIC.new_child(_PRIVATE)


def imported(path: str) -> Any:  # noqa: ANN401 (this layer lies below every type)
    """The class or function at a dotted path within the package."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"manyclass.{module}"), name)


def estimator_class(tag: str) -> Any:  # noqa: ANN401 (this layer lies below every type)
    """The estimator with this tag, or the part of one; None if there is none."""
    return imported(_ESTIMATORS[tag]) if tag in _ESTIMATORS else model_class(tag)


def model_class(tag: str) -> Any:  # noqa: ANN401 (this layer lies below every type)
    """The class that declares this tag's schema; None if there is none."""
    if tag in _MODELS:
        import_module(f"manyclass.{_MODELS[tag].rsplit('.', 2)[0]}.model")
    elif tag in _ESTIMATORS:
        import_module("manyclass.runtime.classifier")
    return imported("format.schema.IMPORTED").get(tag)
