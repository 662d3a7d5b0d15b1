"""Classifiers whose input is already their output, so that a peer's calibrator sees the very scores that ours does."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class _Given(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict(self, X):
        return X.argmax(axis=1)


class GivenScores(_Given):
    def decision_function(self, X):
        return X


class GivenProbabilities(_Given):
    def predict_proba(self, X):
        return X
