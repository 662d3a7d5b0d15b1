"""Fitted models of each class's density, and Bayes' rule."""

import numpy as np

from manyclass.compute.gaussians import Gaussians, log_densities
from manyclass.compute.softmax import softmax
from manyclass.compute.sparse import Matrix
from manyclass.core.dask.collections import lazy_on_dask
from manyclass.core.model import Input
from manyclass.format.schema import Array, Nested, Schema, Value
from manyclass.models.generative.bayes_counts import BayesCounts
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel
from manyclass.models.tabular.model import TABULAR_FIELDS, TabularModel

CREDIBLE = 50.0  # log-odds


class GenerativeModel(ClassifierModel):
    """A classifier by Bayes' rule. A subclass gives the log-likelihoods."""

    log_priors_: np.ndarray

    def _log_likelihoods(self, matrix: Matrix) -> np.ndarray:
        """The log-likelihood of each trained class, up to a constant for each row."""
        raise NotImplementedError

    def log_joint(self, matrix: Matrix) -> np.ndarray:
        return self._log_likelihoods(matrix) + self.log_priors_

    def trained_scores(self, matrix: Matrix) -> np.ndarray:
        return compress_log_joint(self.log_joint(matrix))

    @lazy_on_dask
    def decision_function(self, X: Input) -> np.ndarray:
        """For each row of `X`, log-probabilities up to a constant; for two classes, the log-odds of the second."""
        return self._decision(X, self.log_joint)

    @lazy_on_dask
    def predict_proba(self, X: Input) -> np.ndarray:
        """The probability of each class, for each row of `X`, by Bayes' rule.

        They are too sure where the model's assumptions fail. `Calibrated` and `AutoClassifier` mend that.
        """
        return self._output(X, lambda matrix: softmax(self.log_joint(matrix)), 0.0)


def compress_log_joint(log_joint: np.ndarray) -> np.ndarray:
    """Scores to calibrate, with large log-odds compressed, or one wild row would set the temperature."""
    return -CREDIBLE * np.log1p((log_joint.max(axis=1, keepdims=True) - log_joint) / CREDIBLE)


class DiscriminantModel(GenerativeModel):
    """The fitted half of `GaussianDiscriminant`. `Gaussians` says what its arrays hold."""

    schema = Schema(
        "gaussian-discriminant",
        1,
        {
            **CLASSIFIER_FIELDS,
            "_centre": Array(("float64",), ("features",)),
            "_means": Array(("float64",), ("trained", "features")),
            "_factors": Array(("float64",), ("covariances", "features", "outputs")),
            "_offsets": Array(("float64",), ("trained",)),
            "_log_priors": Array(("float64",), ("trained",), attribute="log_priors_"),
            "shrinkage_": Value(float),
        },
    )

    _centre: np.ndarray
    _means: np.ndarray
    _factors: np.ndarray
    _offsets: np.ndarray

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self._centre, self._means, self._factors, self._offsets)

    def _log_likelihoods(self, matrix: Matrix) -> np.ndarray:
        return log_densities(self.gaussians, matrix)

    def is_consistent(self) -> bool:
        n_classes, width = self._means.shape
        return n_classes > 1 and self._factors.shape in ((1, width, n_classes), (n_classes, width, width))


class NaiveBayesModel(TabularModel, GenerativeModel):
    """The fitted half of `NaiveBayes`."""

    schema = Schema(
        "naive-bayes",
        1,
        {
            **TABULAR_FIELDS,
            "_tallies": Nested(BayesCounts, attribute="counts_"),
            "_log_priors": Array(("float64",), ("trained",), attribute="log_priors_"),
        },
    )
    counts_: BayesCounts

    def _log_likelihoods(self, matrix: Matrix) -> np.ndarray:
        return self.counts_.log_likelihoods(matrix)

    def is_consistent(self) -> bool:
        totals = self.counts_.totals
        has_classes = len(totals) == len(self.classes_) and np.array_equal(np.flatnonzero(totals), self.present_)
        return has_classes and len(self.present_) > 0 and self._takes(len(self.counts_.kinds))
