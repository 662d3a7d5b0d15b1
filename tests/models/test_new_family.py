"""A new family needs its own folder and a line in the catalog, and nothing else."""

import sys

import numpy as np
import pandas as pd
import pytest

import manyclass as mc
from manyclass import catalog, models
from manyclass.format.schema import IMPORTED
from tests.support import blobs

MODEL = """
from manyclass.compute.sparse import as_dense
from manyclass.format.schema import Array, Schema
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel


class CentroidModel(ClassifierModel):
    schema = Schema("centroid", 1, {**CLASSIFIER_FIELDS, "centroids_": Array(("float64",), ("trained", "features"))})

    def trained_scores(self, matrix):
        return as_dense(matrix) @ self.centroids_.T - (self.centroids_**2).sum(axis=1) / 2

    def decision_function(self, X):
        return self._decision(X, self.trained_scores)
"""
ESTIMATOR = """
from dataclasses import dataclass

import numpy as np

from manyclass.compute.sparse import as_dense
from manyclass.models.base import Classifier
from manyclass.models.centroid.model import CentroidModel


@dataclass(eq=False, repr=False, kw_only=True)
class NearestCentroid(Classifier, CentroidModel):
    class_weight: object = None
    n_jobs: int | None = None
    random_state: object = 0

    def search_space(self, dataset, calibrated=False):
        def scores(split, settings):
            model = NearestCentroid()
            model.centroids_ = centroids(dataset, split.weights)
            yield model.trained_scores(dataset.design.matrix[split.rows])

        return self._grid(dataset, {}, [{}], scores)

    def _train(self, params, dataset):
        self.centroids_ = centroids(dataset, dataset.weights)


def centroids(dataset, weights):
    members = np.eye(dataset.target.n_classes)[dataset.target.codes].T * weights
    return members @ as_dense(dataset.design.matrix) / members.sum(axis=1, keepdims=True)
"""


def forget_family():
    IMPORTED.pop("centroid", None)
    vars(models).pop("centroid", None)
    for name in [name for name in sys.modules if name.startswith("manyclass.models.centroid")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def family(tmp_path, monkeypatch):
    (folder := tmp_path / "centroid").mkdir()
    for name, text in {"__init__": "", "model": MODEL, "estimator": ESTIMATOR}.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    monkeypatch.setitem(catalog.FAMILIES, "centroid", "models.centroid.estimator.NearestCentroid")
    yield
    forget_family()


@pytest.fixture
def data():
    """Only the column "signal" tells the classes apart."""
    labels = np.array(["low", "middle", "high"] * 40)
    signal, noise = np.random.default_rng(0).normal(size=(2, 120))
    return pd.DataFrame({"noise": noise, "signal": signal + np.tile([0, 8, 16], 40)}), labels


def test_it_fits_saves_and_loads_by_itself(tmp_path):
    X, y = blobs()
    model = catalog.estimator_class("centroid")().fit(X, y)
    mc.save(model, tmp_path / "model.mc")
    forget_family()
    assert np.array_equal(mc.load(tmp_path / "model.mc").predict(X), model.predict(X))


def test_the_automatic_choice_tries_it(data):
    assert "centroid" in str(mc.AutoClassifier().fit(*data).leaderboard_)


def test_by_name_it_is_fitted_saved_loaded_and_explained(data, tmp_path):
    X, y = data
    model = mc.AutoClassifier("centroid").fit(X, y)
    assert type(model.estimator_).__name__ == "NearestCentroid"
    assert model.score(X, y) > 0.9
    mc.save(model, tmp_path / "model.mc")
    forget_family()
    loaded = mc.load(tmp_path / "model.mc")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    (explanation,) = loaded.explain(X[:1])
    assert "signal" in str(explanation.features[0])


def test_the_predictor_serves_it_without_its_estimator(data, tmp_path):
    X, y = data
    model = mc.AutoClassifier("centroid").fit(X, y)
    mc.save(model, tmp_path / "model.mc")
    forget_family()
    answers = mc.Predictor(tmp_path / "model.mc").predict(X.to_dict("records"))
    assert [answer["prediction"] for answer in answers] == model.predict(X).tolist()
    assert "manyclass.models.centroid.estimator" not in sys.modules
