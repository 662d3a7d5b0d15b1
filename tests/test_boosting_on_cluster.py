"""Boosting on a cluster of two processes."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
from sklearn.metrics import log_loss

import manyclass as mc
from manyclass.cli.main import run
from manyclass.core.dask.cluster import ClusterParts
from manyclass.models.ensemble import on_cluster
from manyclass.solvers.ensemble import boosting
from manyclass.solvers.ensemble.in_memory import MemoryBooster
from manyclass.solvers.ensemble.in_parts import PartsBooster
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from tests import test_cluster
from tests.boosting_parts import (
    EXHAUSTIVE,
    N_TRAINED,
    ROOM_FOR_SAMPLES,
    assert_same_trees,
    binned_rows,
    crossed_table,
    in_parts,
)
from tests.support import blobs, word_counts

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
client, workers = test_cluster.client, test_cluster.workers


@pytest.fixture(autouse=True)
def few_rows_count_as_many(monkeypatch):
    monkeypatch.setattr(on_cluster, "SAMPLE_BYTES", 500_000)
    monkeypatch.setattr(boosting, "_MANY_ROWS", 1000)


@pytest.mark.parametrize("way", ["samples", "histograms"])
@pytest.mark.parametrize("loses_worker", [False, True])
def test_the_trees_are_those_of_memory_even_if_a_worker_is_killed(client, monkeypatch, way, loses_worker):
    if way == "histograms":
        monkeypatch.setattr(PartsBooster, "_samples_in_room", lambda *_: 0)
    data, killed = binned_rows(5), []
    parts = ClusterParts(client, [client.submit(lambda own=own: own, pure=False) for own in in_parts(data)])

    def kill_one(activity):
        if loses_worker and activity == "Boosting: 8 trees":
            held = client.has_what()
            killed.append(client.run(os.getpid, workers=[max(held, key=lambda own: len(held[own]))]))
            psutil.Process(*killed[0].values()).kill()

    with progress.listening(kill_one):
        (found := PartsBooster(parts, data.columns, 5, EXHAUSTIVE, 0, ROOM_FOR_SAMPLES)).grow_to(12)
    (wanted := MemoryBooster(data, N_TRAINED, EXHAUSTIVE, 0)).grow_to(12)
    assert_same_trees(found, wanted)
    assert len(killed) == loses_worker


def test_a_mixed_frame_sorted_by_label_gives_a_model_as_good_as_in_memory_that_needs_no_dask(client, tmp_path):
    table, test = crossed_table(8000).sort_values("label", ignore_index=True), crossed_table(4000, seed=1)
    frame, X_test = dd.from_pandas(table, npartitions=4), test.drop(columns="label")
    model = mc.GradientBoosting().fit(rows := frame.drop(columns="label"), frame.label)
    reference = mc.GradientBoosting().fit(table.drop(columns="label"), table.label)
    assert model.table_.types_ == reference.table_.types_
    assert model.feature_names_in_.tolist() == X_test.columns.tolist()
    found, wanted = (log_loss(test.label, own.predict_proba(X_test)) for own in (model, reference))
    assert found < 1.04 * wanted
    assert model.predict(rows).compute().tolist() == model.predict(rows.compute()).tolist()
    mc.save(model, tmp_path / "model")
    X_test.to_csv(tmp_path / "test.csv", index=False)
    job = (
        "import sys; sys.modules.update(dask=None, distributed=None); import manyclass as mc, pandas as pd; "
        "print(*mc.load('model').predict(pd.read_csv('test.csv')), sep=',', end='')"
    )
    done = subprocess.run([sys.executable, "-c", job], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert done.stdout.split(",") == model.predict(X_test).tolist()


@pytest.mark.parametrize("kind", ["array", "frame", "sparse"])
def test_numbers_with_weights_and_a_class_of_one_row_are_learnt(client, kind):
    X, y = word_counts(5000) if kind == "sparse" else blobs(5000, 10, 4)
    y, weights = np.r_[99, y[1:]], np.r_[1, np.zeros(1200), np.ones(2799)]
    if kind == "frame":
        X = pd.DataFrame(X).add_prefix("x").mask(lambda own: own > 2.5)
        rows = dd.from_pandas(X[:4000], npartitions=4)
    else:
        rows = da.from_array(sp.csr_matrix(X[:4000]) if kind == "sparse" else X[:4000], (600, -1), asarray=False)
    model = mc.GradientBoosting(max_iter=24, class_weight={99: 2}).fit(rows, y[:4000], weights)
    reference = mc.GradientBoosting(max_iter=24).fit(X[:4000], y[:4000], weights)
    assert model.score(X[4000:], y[4000:]) > reference.score(X[4000:], y[4000:]) - 0.03
    assert model.n_features_in_ == X.shape[1]
    assert model.predict_proba(X[:1])[0, -1] > 1e-5


@pytest.mark.parametrize("link", ["copies", "groups"])
def test_copies_and_groups_are_held_out_together(client, link):
    random, who = np.random.default_rng(0), np.arange(6000) % 600
    X = random.normal(size=(600, 6))[who] + (link == "groups") * 0.01 * random.normal(size=(6000, 6))
    model = mc.GradientBoosting(n_iter_no_change=2, max_iter=40)
    model.fit(da.from_array(X, (1500, -1)), random.integers(3, size=600)[who], groups=who if link == "groups" else None)
    assert model.n_iter_ < 16


def test_validation_rows_choose_the_number_of_trees_and_teach_nothing(client):
    X, y = blobs(5000, 10, 4)
    rows, model = da.from_array(X[:4000], (2000, -1)), mc.GradientBoosting(max_iter=12)
    first = model.fit(rows, y[:4000], X_val=da.from_array(X[4000:]), y_val=y[4000:]).trees_
    assert len(first) == 12
    assert model.fit(rows, y[:4000], X_val=X[4000:], y_val=(y[4000:] + 1) % 4).n_iter_ == 4
    np.testing.assert_array_equal(model.trees_.baseline, first.baseline)


def test_rows_that_a_sample_holds_whole_give_the_model_of_memory(client):
    X, y = blobs(400)
    ours, reference = (mc.GradientBoosting().fit(own, y) for own in (da.from_array(X, (100, -1)), X))
    np.testing.assert_array_equal(ours.predict_proba(X), reference.predict_proba(X))
    with pytest.raises(InputError, match="inf"):
        mc.GradientBoosting().fit(da.from_array(X + np.inf), y)


def test_without_a_client_threads_do_the_work():
    X, y = blobs(5000, 10, 4, spread=2)
    model = mc.GradientBoosting(max_iter=8, n_jobs=2).fit(da.from_array(X[:4000], (1000, -1)), y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.9


@pytest.mark.parametrize("interface", ["python", "command"])
def test_the_main_job_picks_boosting(client, tmp_path, interface):
    table, test = crossed_table(8000).sort_values("label", ignore_index=True), crossed_table(2000, seed=1)
    frame = dd.from_pandas(table, npartitions=4)
    if interface == "python":
        model = mc.AutoClassifier().fit(frame.drop(columns="label"), frame.label)
    else:
        frame.to_parquet(tmp_path / "parts", write_index=False)
        flags = f"--label label -o {tmp_path}/model --cluster {client.scheduler.address}"
        assert not run(f"train {tmp_path}/parts {flags}".split())
        model = mc.load(tmp_path / "model")
    assert "Fitted boosting to all 8,000 rows." in model.notes_
    assert model.score(test, test.label) > 0.9
