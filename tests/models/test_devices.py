"""The code for a GPU, on PyTorch's CPU device, and on a GPU too where there is one."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import manyclass as mc
from manyclass.solvers.linear import dispatch
from manyclass.solvers.linear.primal import dense_products, preconditioner
from manyclass.solvers.linear.problem import TensorDesign
from manyclass.utils.errors import InputError
from tests.support import blobs, hinge_loss, objective, optimum, softmax_loss

torch = pytest.importorskip("torch")

NO_GPU = not torch.cuda.is_available()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif(NO_GPU, reason="there is no GPU"))])
def device(request, monkeypatch):
    """What fails on a GPU fails here too: a tensor made without a device, or one that is mixed with an array."""

    def refuse(*_, **__):
        raise TypeError("a tensor was taken for an array")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    monkeypatch.setattr(torch.Tensor, "__array_wrap__", refuse)
    torch.set_num_threads(1)
    with torch.device("meta"):
        yield request.param


@pytest.fixture
def only_there(monkeypatch):
    """Neither our own kernels nor Newton's method may do the work, and a tensor may not be copied back."""
    monkeypatch.setattr(dense_products, "_sweep", None)
    monkeypatch.setattr(dispatch, "solve_in_float64", None)
    monkeypatch.setattr(TensorDesign, "matrix", property(lambda _: pytest.fail("the rows were copied to the host")))


def rows(n_classes=10, n_rows=3000):
    X, y = blobs(n_rows, 40, n_classes, spread=0.3)
    return X * np.logspace(-1, 1, 40) + 20, y


@pytest.mark.parametrize(("kind", "loss"), [(mc.LogisticRegression, softmax_loss), (mc.LinearSVM, hinge_loss)])
@pytest.mark.parametrize("form", ["array", "float32", "float64", "bfloat16"])
def test_a_device_reaches_the_optimum(device, only_there, kind, loss, form):
    (X, y), weights = rows(), np.arange(3000) % 3 + 0.0
    given = X if form == "array" else torch.as_tensor(X, device=device).to(getattr(torch, form))
    X = X if form == "array" else given.double().cpu().numpy()
    labels = (y, weights) if form == "array" else (torch.as_tensor(own, device=device) for own in (y, weights))
    model = kind(C=0.1, device=device).fit(given, *labels)
    best = optimum(loss, X - X.mean(axis=0), y, 0.1, weights, least_gain=1e-9)
    assert objective(loss, X, y, 0.1, model.coef_, model.intercept_, weights) == pytest.approx(best, rel=1e-3)
    np.testing.assert_allclose(model.decision_function(given), X @ model.coef_.T + model.intercept_, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        mc.LogisticRegression(fit_intercept=False),
        mc.LogisticRegression(label_smoothing=0.1, reference_class=2),
        mc.LinearSVM(positive_weight="balanced", fit_intercept=False),
        mc.OneVsAll(mc.LinearSVM()),
    ],
    ids=repr,
)
def test_options_mean_what_they_do_without_one_down_to_float64(device, model, request):
    (X, y), prefix = rows(), "estimator__" * isinstance(model, mc.OneVsAll)
    X, model = X - 20, clone(model).set_params(**{f"{prefix}tol": 1e-9})
    wanted = model.fit(X, y).decision_function(X)
    request.getfixturevalue("only_there")
    found = model.set_params(**{f"{prefix}device": device}).fit(X, y).decision_function(X)
    np.testing.assert_allclose(found, wanted, atol=5e-3)


def test_many_rows_and_many_columns_take_the_sketch_and_the_low_rank_metric(device, monkeypatch, request):
    monkeypatch.setattr(preconditioner, "MAX_WHITENED_FEATURES", 30)
    monkeypatch.setattr(preconditioner, "_RANK", 10)
    X, y = rows(4, 25_000)
    wanted = mc.LogisticRegression(tol=1e-6).fit(X, y)
    request.getfixturevalue("only_there")
    found = mc.LogisticRegression(device=device).fit(X, y)
    ours, best = (objective(softmax_loss, X, y, 1, own.coef_, own.intercept_) for own in (found, wanted))
    assert ours == pytest.approx(best, rel=1e-3)


def test_the_search_and_the_calibration_leave_a_tensor_where_it_is(device, request):
    X, y = rows()
    wanted = mc.AutoClassifier("logistic", params={"C": 0.1}).fit(X, y)
    request.getfixturevalue("only_there")
    tensor = torch.as_tensor((X - X.mean(axis=0)) / X.std(axis=0), device=device).float()
    before, model = tensor.clone(), mc.AutoClassifier("logistic", params={"C": 0.1}, device=device).fit(tensor, y)
    assert torch.equal(tensor, before)
    assert model.accuracy_ == pytest.approx(wanted.accuracy_, abs=0.02)
    assert np.abs(model.predict_proba(tensor) - wanted.predict_proba(X)).max(axis=1).mean() < 0.05
    assert len(mc.AutoClassifier(device=device).fit(tensor, y).leaderboard_.candidates) == 2
    assert len(mc.LinearSVM(C="cv", device=device).fit(tensor, y).cv_curve_) > 2


def test_copies_of_a_row_share_a_key(device):
    tensor = torch.as_tensor([[0.0, 1, 2], [1, 0, 2], [-0.0, 1, 2], [2, 1, 0], [0, -1, -2]], device=device)
    keys = TensorDesign(tensor).keys()
    assert keys[0] == keys[2]
    assert len(set(keys)) == 4


@pytest.mark.parametrize(
    "model",
    [
        mc.KernelSVM(),
        mc.KernelSVM(gamma=5.0, multi_class="one_vs_all"),
        mc.KernelSVM(kernel="poly", gamma=0.1, coef0=1, multi_class="crammer_singer"),
        mc.KernelSVM(kernel="linear", multi_class="one_vs_all"),
        mc.KNeighbors(3, weights="distance"),
        mc.KNeighbors(metric="manhattan"),
        mc.KNeighbors(300, metric="cosine"),
    ],
    ids=repr,
)
def test_kernels_and_neighbours_predict_the_same(device, model, monkeypatch):
    (X, y), queries = blobs(300), blobs(300)[0] + 0.1 * blobs(300, seed=1)[0]
    model, method = clone(model).fit(X, y), "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    wanted = getattr(model, method)(queries)
    monkeypatch.setattr("manyclass.models.kernel.model.expand", None)
    monkeypatch.setattr("manyclass.compute.distance.nearest.Nearest.to", None)
    found = getattr(model.set_params(device=device), method)(torch.as_tensor(queries, device=device))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize(
    "model", [mc.LogisticRegression(l1_ratio=0.5), mc.LinearSVM(multi_class="crammer_singer")], ids=repr
)
def test_what_no_device_can_solve_is_solved_without(device, model):
    X, y = blobs()
    for given in (torch.as_tensor(X, device=device), sp.csr_array(X)):
        found = clone(model).set_params(device=device).fit(given, y)
        np.testing.assert_allclose(found.coef_, clone(model).fit(X, y).coef_, atol=1e-9)


def test_a_bad_tensor_is_refused_as_an_array_is(device):
    X, y = blobs()
    X[5, 1] = np.nan
    with pytest.raises(InputError, match="NaN in row 5, column 1"):
        mc.LogisticRegression(device=device).fit(torch.as_tensor(X, device=device), y)


def test_too_little_memory_is_a_clear_error(device, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "addmm", fail)
    with pytest.raises(InputError, match="too little free memory"):
        mc.LogisticRegression(device=device).fit(*rows())


@pytest.mark.parametrize("kind", [mc.LogisticRegression, mc.KernelSVM, mc.KNeighbors, mc.AutoClassifier])
@pytest.mark.parametrize(
    ("name", "message"), [("cuda:99", "not available"), ("gpu", "no device"), ("mps", "no device")]
)
def test_a_device_that_is_not_there_is_refused(kind, name, message):
    with pytest.raises(InputError, match=message):
        kind(device=name).fit(*blobs())


@pytest.mark.slow
def test_the_command_line_takes_a_device_and_the_saved_model_needs_no_pytorch(tmp_path):
    X, y = rows()
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(tmp_path / "rows.csv", index=False)

    def run(line, first="pass"):
        code = f"import sys; {first}; from manyclass.cli.main import main; main()"
        return subprocess.run([sys.executable, "-c", code, *line.split()], cwd=tmp_path, capture_output=True, text=True)

    absent = "lambda name, *_: exec('raise ModuleNotFoundError' * (name == 'torch'))"
    without = f"sys.meta_path.insert(0, type('', (), {{'find_spec': {absent}}}))"
    assert not run("train rows.csv --label label -o model --device cpu --estimator kernel-svm --param C=1").returncode
    there, here = run("predict model rows.csv --device cpu"), run("predict model rows.csv", without)
    assert [line.split(",")[0] for line in there.stdout.split()] == [line.split(",")[0] for line in here.stdout.split()]
    assert len(here.stdout.split()) == 3001
    refused = run("evaluate model rows.csv --device cuda", without)
    assert (refused.returncode, "pip install 'manyclass[gpu]'" in refused.stderr) == (2, True)


def test_a_saved_model_forgets_its_device(tmp_path):
    mc.save(mc.Calibrated(mc.KNeighbors(device=torch.device("cpu"))).fit(*blobs()), tmp_path / "model")
    loaded = mc.load(tmp_path / "model")
    assert (loaded.estimator.device, loaded.estimator_.device) == (None, None)
