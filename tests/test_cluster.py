"""Dask's arrays and frames, and `--cluster`, on a cluster of two processes."""

import os
import socket
import sys
import threading

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp

import manyclass as mc
from manyclass.auto.out_of_core import on_cluster
from manyclass.cli.main import run
from manyclass.core.dask import cluster
from manyclass.models.out_of_core.class_counts import LabelledRows
from manyclass.models.out_of_core.dealing import shuffled
from manyclass.solvers.linear.blocks import products, ring
from manyclass.utils import progress
from manyclass.utils.errors import InputError
from tests.support import blobs, hinge_loss, mixed_table, objective, softmax_loss, tickets, unit_rows, word_counts

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

LOSSES = [(mc.LogisticRegression, softmax_loss), (mc.LinearSVM, hinge_loss)]


@pytest.mark.parametrize("address", [None, cluster.LOCAL])
def test_a_cluster_that_we_start_listens_only_on_loopback(address):
    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [own for process in processes if process.is_running() for own in process.net_connections()]
        return {own.laddr for own in sockets if own.status == psutil.CONN_LISTEN}

    before = listening()
    with cluster.connected(address, n_jobs=1):
        assert {own.ip for own in listening() - before} == {"127.0.0.1"}


@pytest.fixture(scope="module")
def workers():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=50
    ) as own:
        yield own


@pytest.fixture
def client(workers, monkeypatch):
    monkeypatch.setattr(on_cluster, "SAMPLE_BYTES", 2_500_000)
    with distributed.Client(workers) as own:
        own.wait_for_workers(2)
        yield own


def sorted_rows(n_rows=4000):
    X, y = blobs(n_rows, 20, 5, spread=0.3)
    return X[np.argsort(y)] + 100, np.sort(y)


def gap(loss, X, y, model, weights=None):
    best = type(model)(C=model.C_, tol=1e-7).fit(X, y, weights)
    found, least = (objective(loss, X, y, model.C_, own.coef_, own.intercept_, weights) for own in (model, best))
    return found / least - 1


@pytest.mark.parametrize(("kind", "loss"), LOSSES)
def test_arrays_sorted_by_label_and_cut_anyhow_reach_the_optimum(client, kind, loss):
    (X, y), weights = sorted_rows(), np.r_[np.zeros(600), np.arange(3400) % 3]
    model = kind().fit(rows := da.from_array(X, ((500, 0, 1500, 2000), 7)), da.from_array(y, 333), weights)
    assert gap(loss, X, y, model, weights) < 1e-3
    assert isinstance(predicted := model.predict(rows), da.Array)
    assert predicted.compute().tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(model.decision_function(rows).compute(), model.decision_function(X))


def test_a_frame_keeps_its_names_and_c_is_searched(client):
    X, y = sorted_rows()
    table = pd.DataFrame(X).add_prefix("x").assign(label=[f"class {code}" for code in y])
    frame = dd.from_pandas(table, npartitions=5)
    model = mc.LogisticRegression(C="cv").fit(rows := frame.drop(columns="label"), frame.label)
    assert model.feature_names_in_.tolist() == table.columns[:-1].tolist()
    assert len(model.cv_curve_) > 2
    assert gap(softmax_loss, X, y, model) < 1e-3
    assert model.score(rows, frame.label) == model.score(table.iloc[:, :-1], table.label)


def sorted_words(n_rows=3000, n_classes=20):
    """Sparse rows sorted by label, also as Dask's chunks. One-vs-all has two groups of their classes."""
    X, y = word_counts(n_rows, n_classes=n_classes)
    X, y = unit_rows(X)[np.argsort(y)], np.sort(y)
    return X, y, da.from_array(sp.csr_matrix(X), (max(2, n_rows // 5), -1), asarray=False)


@pytest.fixture
def without_lbfgs(monkeypatch):
    monkeypatch.setattr(products, "solve", lambda *_: pytest.fail("dual ascent handed over to L-BFGS"))


@pytest.mark.usefixtures("client", "without_lbfgs")
@pytest.mark.parametrize("tol", [1e-3, 2e-5])
@pytest.mark.parametrize(("kind", "loss"), LOSSES)
def test_sparse_chunks_sorted_by_label_reach_the_optimum_in_about_the_passes_of_one_process(kind, loss, tol):
    (X, y, rows), weights = sorted_words(), np.arange(3000) % 3
    model = kind(tol=tol).fit(rows, y, weights)
    assert gap(loss, X, y, model, weights) < tol
    assert model.n_iter_ <= 2 * kind(tol=tol).fit(X, y, weights).n_iter_


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(("n_rows", "settings"), [(5, {}), (600, {"fit_intercept": False}), (600, {"tol": 1e-6})])
@pytest.mark.parametrize("kind", [mc.LogisticRegression, mc.LinearSVM])
def test_sparse_chunks_of_two_classes_give_the_scores_of_a_fit_in_memory(kind, n_rows, settings):
    X, y, rows = sorted_words(n_rows, n_classes=2)
    found, expected = (kind(**{"tol": 2e-5} | settings).fit(own, y).decision_function(X) for own in (rows, X))
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.usefixtures("client")
def test_sparse_chunks_take_lbfgs_if_most_workers_would_wait_for_the_weights(monkeypatch):
    monkeypatch.setattr(ring, "_WORKERS_A_GROUP", 1)
    monkeypatch.setattr(ring.RingDual, "solve", lambda *_: pytest.fail("softmax went round two workers"))
    X, y, rows = sorted_words(600, n_classes=5)
    assert gap(softmax_loss, X, y, mc.LogisticRegression(C=10).fit(rows, y)) < 1e-3


@pytest.mark.usefixtures("client", "without_lbfgs")
def test_a_task_that_runs_twice_on_the_same_duals_does_not_spoil_the_fit(monkeypatch):
    submit, calls = cluster.Shard.submit, []

    def repeat_one(shard, work, *arguments):
        calls.append(work)
        if len(calls) == 20:
            submit(shard, work, *arguments).result()
        return submit(shard, work, *arguments)

    monkeypatch.setattr(cluster.Shard, "submit", repeat_one)
    X, y, rows = sorted_words()
    with progress.listening((heard := []).append):
        model = mc.LinearSVM().fit(rows, y)
    assert heard.count("Fitting on all rows, pass 1") == 2
    assert gap(hinge_loss, X, y, model) < 1e-3


def test_shuffling_keeps_every_row_and_spreads_each_class_over_all_workers(client):
    rows = LabelledRows.drawn([0], np.arange(3000)[:, None], np.arange(3000) // 1000)
    parts = cluster.ClusterParts(client, client.map(rows.take, list(np.arange(3000).reshape(3, -1))))
    new = client.gather((dealt := shuffled(parts, 3000)).futures)
    whole = LabelledRows.joined(new)
    assert sorted(zip(whole.features.ravel(), whole.labels, strict=True)) == [(at, at // 1000) for at in range(3000)]
    assert all(np.bincount(own.labels, minlength=3).min() > 200 for own in new)
    assert len(dealt.futures) == 4


def test_after_the_start_only_weights_gradients_and_the_metrics_sample_come_back(client, monkeypatch):
    sizes, gather = [], client.gather

    def measured(*arguments, **options):
        sizes.append(len(distributed.protocol.pickle.dumps(found := gather(*arguments, **options))))
        return found

    monkeypatch.setattr(client, "gather", measured)
    X, y = sorted_rows(100_000)
    mc.LogisticRegression().fit(da.from_array(X, (10_000, -1)), y)
    assert np.median(sizes) < 3 * 8 * 21 * 5
    assert sum(sizes) < X.nbytes / 10


@pytest.mark.parametrize(("is_sparse", "kind", "loss"), [(False, *LOSSES[0]), (True, *LOSSES[0]), (True, *LOSSES[1])])
def test_a_worker_that_is_killed_costs_only_time(client, is_sparse, kind, loss):
    (X, y), killed = sorted_rows(), []
    X, y, rows = sorted_words() if is_sparse else (X, y, da.from_array(X, (500, -1)))

    def kill_one(activity):
        if activity.endswith("pass 3") and not killed:
            held = {worker: keys for worker, keys in client.has_what().items() if keys}
            killed.append(client.run(os.getpid, workers=[max(held, key=lambda own: len(held[own]))]))
            threading.Timer(0.002, psutil.Process(*killed[0].values()).kill).start()

    with progress.listening(kill_one):
        model = kind(tol=1e-4).fit(rows, y)
    assert not set(killed[0]) & set(client.nthreads())
    assert gap(loss, X, y, model) < 1e-4


@pytest.mark.parametrize("kind", ["table", "text"])
def test_the_main_job_featurises_on_the_workers(client, kind):
    table = (
        mixed_table(6000) if kind == "table" else pd.DataFrame(dict(zip(("text", "label"), tickets(6000), strict=True)))
    )
    table = table.sort_values("label", ignore_index=True)
    table.loc[5998:, ["label", "colour" if kind == "table" else "text"]] = "late", "mauve"
    frame, settings = dd.from_pandas(table, npartitions=6), {"estimator": "logistic", "params": {"C": 1}}
    rows = frame.drop(columns="label") if kind == "table" else frame.text
    model, local = mc.AutoClassifier(**settings).fit(rows, frame.label), rows.compute()
    reference = mc.AutoClassifier(**settings).fit(local, table.label)
    assert any("Searched on a sample" in note for note in model.notes_)
    X, y = reference.features_.transform(local), np.unique(table.label, return_inverse=True)[1]
    assert abs(model.features_.transform(local) - X).max() < 1e-4
    assert gap(softmax_loss, X, y, model.estimator_) < 1e-3
    np.testing.assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(local))


def test_the_command_line_trains_and_predicts_from_a_folder(client, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    table = mixed_table(6000).sort_values("label").assign(id=range(6000))
    table.iloc[:1010, table.columns.get_loc("label")] = None
    (tmp_path / "parts").mkdir()
    for number in range(6):
        table[1000 * number : 1000 * (number + 1)].iloc[:, :: (-1) ** number].to_parquet(
            f"parts/{number}.parquet", index=False
        )
    address = client.scheduler.address
    assert not run(f"train parts --label label -o model --cluster {address} --estimator naive-bayes".split())
    said = capfd.readouterr().err
    assert "Skipped 1,010 rows" in said
    assert "to all 4,990 rows" in said
    assert not run(f"predict model parts --keep id -o there.csv --cluster {address}".split())
    assert not run(["predict", "model", "parts", "--keep", "id", "-o", "here.csv"])
    pd.testing.assert_frame_equal(there := pd.read_csv("there.csv"), pd.read_csv("here.csv"))
    assert (there.prediction == table.label.to_numpy())[1010:].mean() > 0.9

    table[:1000].assign(label="class 0", a=np.inf).to_parquet("parts/4.parquet", index=False)
    assert run(f"train parts --label label -o model --cluster {address}".split()) == 2
    assert '4.parquet: Column "a" has "inf" in row' in capfd.readouterr().err
    table.drop(columns="b").to_parquet("parts/4.parquet", index=False)
    assert run(f"train parts --label label -o model --cluster {address}".split()) == 2
    assert '4.parquet lacks "b"' in capfd.readouterr().err


def test_workers_read_partitions_and_labels_of_either_type(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "label": np.arange(200) % 2})
    for regions in (("a", "b"), ("d", "c")):
        for number, (region, kind) in enumerate(zip(regions, (int, float), strict=True)):
            (folder := tmp_path / regions[0] / f"region={region}").mkdir(parents=True)
            rows.assign(label=(rows.label + 2 * number).astype(kind)).to_parquet(folder / "0.parquet")
        assert not run(f"train {regions[0]} --label label -o model --cluster {client.scheduler.address}".split())
        model = mc.load("model")
        assert list(map(int, model.classes_)) == [0, 1, 2, 3]
        assert [int(label) // 2 for label in model.predict(pd.DataFrame({"x": 0, "region": regions}))] == [0, 1]


def test_mistakes_are_named(client):
    X, y = sorted_rows(100)
    rows = da.from_array(X, (50, -1))
    with pytest.raises(InputError, match="100 rows, but y has 99"):
        mc.LinearSVM().fit(rows, y[1:])
    with pytest.raises(InputError, match=r"l1_ratio.*on a cluster"):
        mc.LogisticRegression(l1_ratio=1).fit(rows, y)
    with pytest.raises(InputError, match="cannot be trained on a cluster"):
        mc.AutoClassifier("perceptron").fit(rows, y)
    with pytest.raises(InputError, match="NaN"):
        mc.LinearSVM().fit(rows * np.nan, y)


def test_without_a_client_threads_do_the_work():
    X, y = sorted_rows(500)
    assert gap(softmax_loss, X, y, mc.LogisticRegression(n_jobs=2).fit(da.from_array(X, (100, -1)), y)) < 1e-3


def test_a_scheduler_that_does_not_answer_or_has_no_workers_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "_WAIT_SECONDS", 0.5)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with (
            pytest.raises(InputError, match="No Dask scheduler"),
            cluster.connected(f"127.0.0.1:{unheard.getsockname()[1]}"),
        ):
            pass
    with (
        distributed.LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(InputError, match="no workers"),
        cluster.connected(empty.scheduler_address),
    ):
        pass


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install 'manyclass\[cluster\]'"), cluster.connected("local"):
        pass
