"""Rows in blocks on disk reach the optimum of rows in memory."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

import manyclass as mc
from manyclass.core.targets.multiclass import Target
from manyclass.models.out_of_core.in_blocks import LinearFits, dataset_of_classes
from manyclass.solvers.linear.blocks import products
from manyclass.solvers.linear.blocks.storage import Block, Blocks
from manyclass.solvers.linear.dual import ascent
from manyclass.utils.parts import DiskParts
from manyclass.utils.spool import Spool
from manyclass.utils.threads import using_threads
from tests.support import blobs, hinge_loss, objective, optimum, softmax_loss, unit_rows, word_counts

WAYS = ["dense", "dual", "sparse sweeps"]


@pytest.fixture
def fits():
    def made(model, way, X, y, weights=None, held=None, n_blocks=20):
        weights, held = (
            np.ones(len(y)) if weights is None else weights,
            np.zeros(len(y), bool) if held is None else held,
        )
        spool, centre = files.enter_context(Spool()), X.mean(axis=0) if way == "dense" else None
        cuts = np.array_split(np.arange(len(y)), n_blocks)
        places = [spool.put(Block.of(X[rows], centre, y[rows], weights[rows], held[rows])) for rows in cuts]
        parts = DiskParts(places, spool.mapped, 2, files, spool.close)
        parts = SimpleNamespace(reduced=parts.reduced) if way == "sparse sweeps" else parts  # as on a cluster
        target, totals = Target(*[np.arange(y.max() + 1)] * 2), np.bincount(y, weights)
        classes = dataset_of_classes(
            target, target.row_weights(totals, model.class_weight), X.shape[1], centre is None, 0
        )
        return LinearFits(model, model.C, classes, totals, Blocks(parts, len(y), X.shape[1], centre))

    with contextlib.ExitStack() as files:
        yield made


def rows_for(way, n_classes=4):
    if way == "dense":
        X, y = blobs(600, 8, n_classes)
        return X * np.logspace(-1, 1, 8) + 50, y
    X, y = word_counts(600, 500, n_classes)
    return unit_rows(X), y


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("kind", "loss"), [(mc.LogisticRegression, softmax_loss), (mc.LinearSVM, hinge_loss)])
def test_a_fit_without_the_held_rows_and_then_with_them_reaches_each_optimum(fits, way, kind, loss, monkeypatch):
    (X, y), random, model = rows_for(way, 20), np.random.default_rng(0), kind(C=3)
    X, X_centred = X[np.r_[:500, :100]], (X - X.mean(axis=0) if way == "dense" else X)[np.r_[:500, :100]]
    weights, held = random.integers(0, 3, len(y)).astype(float), random.random(len(y)) < 0.2
    if way == "dual":
        monkeypatch.setattr(products, "solve", None)
    fit = fits(model, way, X, y, weights, held)
    for without_held, own in ((True, weights * ~held), (False, weights)):
        fit.fit(without_held)
        best = optimum(loss, X_centred, y, 3, own, least_gain=1e-10)
        assert objective(loss, X, y, 3, model.coef_, model.intercept_, own) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        mc.LogisticRegression(class_weight={0: 3, 1: 0.5}),
        mc.LogisticRegression(fit_intercept=False, label_smoothing=0.1),
        mc.LogisticRegression(reference_class=1),
        mc.LinearSVM(positive_weight="balanced"),
        mc.LinearSVM(fit_intercept=False, class_weight="balanced"),
    ],
    ids=repr,
)
def test_every_option_means_what_it_does_in_memory(fits, way, n_classes, model):
    (X, y), model = rows_for(way, n_classes), clone(model).set_params(tol=2e-5)
    X = (X - 50) if way == "dense" else X
    wanted = clone(model).set_params(tol=1e-8).fit(X, y).decision_function(X)
    fits(model, way, X, y, n_blocks=5).fit()
    assert np.abs(model.decision_function(X) - wanted).max() < 0.01 * np.abs(wanted).max()


@pytest.mark.parametrize("way", WAYS)
def test_the_thread_count_has_no_say(fits, way):
    def weights(n_jobs):
        with using_threads(n_jobs):
            fits(model := mc.LinearSVM(), way, *rows_for(way, 20)).fit()
        return model.coef_

    assert np.array_equal(weights(1), weights(3))


@pytest.mark.parametrize("seed", range(3))
def test_copies_that_disagree_across_blocks_cost_few_passes(fits, seed, monkeypatch):
    """About 14 passes against a bound of 26. If the hard rows were not gathered, it would take over 150."""
    X, y = word_counts(1600, 5000, seed=seed)
    X, y = unit_rows(X)[np.r_[:1600, :10]], np.r_[y, (y[:10] + 1) % 5]
    monkeypatch.setattr(products, "solve", None)  # after a stall, only that solver's few passes would count
    fits(model := mc.LogisticRegression(C=100), "dual", X, y).fit()
    assert model.n_iter_ < 2 * mc.LogisticRegression(C=100).fit(X, y).n_iter_ + 8


def test_a_dual_solver_that_stalls_hands_over(fits, monkeypatch):
    X, y = word_counts(600, 40)
    X, started = 30 * X, []
    monkeypatch.setattr(ascent, "converge", lambda *own, real=ascent.converge: started.append(1) or real(*own))
    fits(model := mc.LogisticRegression(), "dual", X, y).fit()
    assert started
    best = mc.LogisticRegression(tol=1e-8).fit(X, y)
    found, wanted = (objective(softmax_loss, X, y, 1, own.coef_, own.intercept_) for own in (model, best))
    assert found == pytest.approx(wanted, rel=1e-3)
