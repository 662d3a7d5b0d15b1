"""ONNX Runtime's answers beside those of the model."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manyclass as mc
from manyclass.calibration.calibrator import METHODS
from manyclass.data.dates import parse_times
from manyclass.data.sparse_column import SparseColumn
from manyclass.data.table import Table
from manyclass.export.pipeline import to_onnx
from manyclass.features.text.counts import CountWeights
from manyclass.meta.blend.model import Blend
from tests.deployed import DECISIONS, FAMILIES, fitted, new_rows, repeating_table, typed_table
from tests.support import blobs, word_counts

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")


def inputs_for(model, table):
    """The table as the manual says to give it."""
    inputs = {}
    for name in model.column_names:
        kind, cells = model.features_.types_[name], table[name]
        if kind == "category":
            values = cells.fillna("").astype(str).to_numpy(object)
        elif kind == "time":
            values = parse_times(cells.fillna("").tolist())
        elif kind.startswith(("date", "calendar")):
            values = (pd.to_datetime(cells, format="ISO8601") - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            values = cells.to_numpy(float)
        inputs[name] = values[:, None]
    return inputs


def run(model, inputs, **options):
    graph = to_onnx(model, model.decision_options(**options))
    onnx.checker.check_model(graph, full_check=True)
    assert {own.domain for own in graph.opset_import} <= {"", "ai.onnx.ml"}
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    outputs = dict(zip((own.name for own in session.get_outputs()), session.run(None, inputs), strict=True))
    return outputs, {own.key: json.loads(own.value) for own in graph.metadata_props}


def assert_agrees(model, table, **options):
    (found, facts), wanted = run(model, inputs_for(model, table), **options), model.decide(table, **options)
    assert_allclose(found["probabilities"], wanted.probabilities, atol=1e-4)
    assert_array_equal(found["label"], wanted.prediction if wanted.path is None else wanted.path)
    return found, facts, wanted


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_agrees_on_every_type_of_column(family):
    assert_agrees(fitted(family), new_rows())


def test_a_blend_of_raw_and_scaled_members_agrees():
    model = mc.AutoClassifier("boosting", types={"code": "category"}).fit(*typed_table())
    members = [fitted(own).estimator_ for own in ("neural-network", "logistic", "forest")]
    model.estimator_ = Blend(members, np.array([0.5, 0.3, 0.2]), np.array([1.0, 0.1, 2.0]))
    assert_agrees(model, new_rows())


@pytest.mark.parametrize("method", METHODS)
def test_every_calibrator_agrees(method):
    X, y = blobs(1500, spread=2)
    table = pd.DataFrame(X).add_prefix("x")
    model = mc.AutoClassifier("logistic").fit(table[:300], y[:300]).calibrate(table[300:], y[300:], method=method)
    assert model.method_ == method
    assert_agrees(model, table[:200])


@pytest.mark.parametrize(
    "params",
    [
        {"estimator": "logistic", "metric": "macro_f1"},
        {"estimator": "logistic", "metric": "weighted_kappa", "order": list("badc")},
        {"estimator": "logistic", "metric": "mean_absolute_error", "order": list("badc")},
        {"estimator": "logistic", "params": {"degree": 2}},
        {"estimator": "logistic", "types": {"when": "calendar"}},
        {"estimator": "hierarchical", "taxonomy": {"a": "x", "b": "x", "c": "y", "d": "y"}},
        {"estimator": "boosting", "max_size": 30_000},
    ],
    ids=str,
)
def test_options_of_training_are_kept(params):
    assert_agrees(mc.AutoClassifier(**params).fit(*typed_table()), new_rows())


def test_a_deep_label_tree_agrees():
    X, y = blobs(1600, 12, 200, spread=0.3)
    table = pd.DataFrame(X).add_prefix("x")
    assert_agrees(mc.AutoClassifier("label-tree").fit(table, y), table[:50])


def test_copies_of_training_rows_get_their_labels_back():
    table, labels = repeating_table()
    model = mc.AutoClassifier("logistic").fit(table, labels)
    assert model.repeats_ is not None
    assert_agrees(model, pd.concat([table[:50], table[:50].assign(x=0.123)]))


@pytest.mark.parametrize("options", DECISIONS[1:], ids=lambda options: " ".join(options))
def test_the_outputs_and_the_metadata_give_the_same_decisions(options):
    found, facts, wanted = assert_agrees(fitted("boosting"), new_rows(), **options)
    proba, codes = found["probabilities"], [facts["classes"].index(own) for own in found["label"]]
    is_unsure = proba[np.arange(len(proba)), codes] < found.get("threshold", 0)
    if "review_cost" in facts:
        is_unsure |= proba @ facts["review_cost"] < (proba @ facts["costs"]).min(axis=1)
    is_strange = found.get("familiarity", 1) <= facts.get("out_of_scope", 0)
    assert_array_equal(np.where(is_strange, "out_of_scope", np.where(is_unsure, "review", "accept")), wanted.decision)
    assert {"accept", "review"} <= set(wanted.decision)
    if "set_coverage" in options:
        sets = (proba >= facts["set_thresholds"]) | np.isinf(found["threshold"])[:, None]
        assert (sets >= wanted.in_set).all()
        is_shifted = fitted("boosting").score_rows(new_rows()).is_shifted.any(axis=1)  # whose rule is the widest
        assert is_shifted.any()
        assert_array_equal(sets[is_shifted], wanted.in_set[is_shifted])


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
def test_a_graph_takes_any_number_of_rows(n_rows):
    model, picks = fitted("neighbors"), np.arange(n_rows) % 60
    found, _ = run(model, {name: own[picks] for name, own in inputs_for(model, new_rows()).items()})
    assert_allclose(found["probabilities"], model.predict_proba(new_rows())[picks], atol=1e-4)


@pytest.mark.parametrize("family", ["auto", "kernel-svm", "naive-bayes", "boosting", "label-tree"])
def test_sparse_features_are_one_input(family):
    X, y = word_counts(300, 400)
    table = Table([column := SparseColumn("features", X, range(300))], has_names=True)
    (encoder,) = (model := mc.AutoClassifier(family).fit(table, y)).features_.encoders_
    if family == "auto":
        model.count_weights_ = CountWeights()
        model.count_weights_.fit_weighted(encoder.encode(column), np.ones(300))
    found, _ = run(model, {"features": X.toarray().astype(float)[:, encoder.indices]})
    assert_allclose(found["probabilities"], model.predict_proba(table), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["anneal", "soybean", "hpc_jobs", "maternal_health_risk"])
def test_the_automatic_choice_agrees_on_a_real_table(real_data, name):
    table = pd.read_csv(real_data / "tables" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    labels = (table := table.sample(frac=1, random_state=0)).pop("label")
    model = mc.AutoClassifier().fit(table[200:], labels[200:])
    truths = {"yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
    booleans = {
        own: table[own].str.lower().map(truths) for own, kind in model.features_.types_.items() if kind == "boolean"
    }
    assert_agrees(model, table.assign(**booleans)[:200])
