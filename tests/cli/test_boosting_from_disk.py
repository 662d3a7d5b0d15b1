"""`train --memory` with boosting. The room is shrunk, so that a small file is many parts."""

import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import manyclass as mc
from manyclass.meta.blend.model import Blend
from manyclass.models.ensemble import in_parts
from manyclass.solvers.ensemble.in_parts import PartsBooster
from manyclass.utils import progress
from tests.boosting_parts import crossed_table
from tests.cli import test_from_disk
from tests.support import blobs, tickets

BOOSTING, ROOM = "--estimator boosting", 8_000_000
train = test_from_disk.train


def uncalibrated(model, table):
    """The trees' own probabilities. So small a room leaves few rows to calibrate on."""
    return model.estimator_.predict_proba(model.matrix(model.validate(table)))


@pytest.mark.parametrize("way", ["samples", "histograms"])
def test_boosting_wins_where_columns_interact_and_is_as_good_as_in_memory(train, monkeypatch, way):
    if way == "histograms":
        monkeypatch.setattr(PartsBooster, "_samples_in_room", lambda *_: 0)
    rows, test = crossed_table(14_000), crossed_table(5000, seed=1)
    model, reference = train(rows, room=ROOM), train(None, BOOSTING, in_memory=True)
    assert isinstance(model.estimator_, mc.GradientBoosting)
    assert "logistic" in model.said
    assert model.estimator_.max_iter == model.estimator_.n_iter_
    found, wanted = (log_loss(test.label, uncalibrated(own, test)) for own in (model, reference))
    assert found < 1.03 * wanted
    assert model.accuracy_ == pytest.approx(model.score(test, test.label), abs=0.03)


def test_boosting_gets_a_second_chance_on_all_rows(train, monkeypatch):
    """Softmax is declared the winner of the sample."""
    test_from_disk.declare_winner(monkeypatch, "logistic")
    model = train(crossed_table(10_000), room=ROOM)
    assert "Chose logistic" in model.said
    assert isinstance(model.estimator_, mc.GradientBoosting)


def test_a_linear_model_wins_where_it_is_right(train):
    X, y = blobs(8000, 20, 4, spread=0.4)
    assert train(pd.DataFrame(X.round(2)).add_prefix("x").assign(label=y)).estimator_.family.is_linear


@pytest.mark.parametrize("n_classes", [2, 30])
def test_categories_that_the_sample_lacks_are_learnt_from_all_rows(train, n_classes):
    random = np.random.default_rng(0)
    product = random.integers(1000, size=34_000)
    labels = np.where(random.random(34_000) < 0.8, product % n_classes, random.integers(n_classes, size=34_000))
    table = pd.DataFrame(
        {"product": np.char.add("p", product.astype(str)), "x": random.random(34_000), "label": labels}
    )
    model = train(table[:30_000], f"{BOOSTING} --type product=category", room=ROOM)
    assert model.score(table[30_000:], labels[30_000:].astype(str)) > 0.97 * np.mean(labels == product % n_classes)


@pytest.mark.parametrize("link", ["", "copies", "--group who", "--time-column when"])
def test_no_label_leaks_through_target_statistics(train, link):
    """Labels are random, but may be shared by the rows of a visitor: copies, a group, or the rows of a moment."""
    random, who = np.random.default_rng(0), np.arange(16_000) // 8
    x, labels = random.random(16_000), random.integers(3, size=16_000)
    table = pd.DataFrame({"visitor": np.char.add("v", who.astype(str)), "who": who, "when": who})
    table = table.assign(x=x[who] if link == "copies" else x, label=labels[who] if link else labels)
    ignored = " ".join(f"--ignore {name}" for name in ("who", "when") if name not in link)
    model = train(table, f"{BOOSTING} --type visitor=category {ignored} {link.removeprefix('copies')}", room=ROOM)
    assert model.accuracy_ < 0.42
    if not link.startswith("--"):  # nor did the trees learn to trust the statistics
        assert model.predict_proba(table.assign(x=x[::-1])).max(axis=1).mean() < 0.42


def test_weights_and_classes_without_weight_count_as_in_memory(train):
    table = crossed_table(12_000).assign(size=lambda own: np.where(own.label == "class 0", 5, own.index % 2) * 1e-3)
    table.loc[:30, ["label", "size"]] = "absent", 0
    flags = f"{BOOSTING} --weight size --param early_stopping=false --param max_iter=24"
    ours, reference = (train(table, flags, room=ROOM, in_memory=own) for own in (False, True))
    np.testing.assert_allclose(*(uncalibrated(own, table).mean(axis=0) for own in (ours, reference)), atol=0.02)
    assert "absent" not in ours.predict(table)


def test_text_beside_numbers_is_learnt(train):
    texts, labels = tickets(6000)
    amounts = np.random.default_rng(0).random(6000)
    table = pd.DataFrame({"text": texts, "amount": amounts, "label": np.where(amounts > 0.8, "large", labels)})
    assert train(table[:5000], BOOSTING, room=ROOM).score(table[5000:], table.label[5000:]) > 0.95


def test_pinned_parameters_hold_and_a_model_can_be_trained_like_the_last(train):
    model = train(crossed_table(12_000), f"{BOOSTING} --param max_iter=10 --param early_stopping=false", room=ROOM)
    assert model.estimator_.n_iter_ == 10
    Path("model").rename("old")
    assert train(None, "--like old", room=ROOM).estimator_.n_iter_ == 10


def test_a_blend_cannot_be_trained_again_from_disk(cli):
    (table := crossed_table(300)).to_csv("rows.csv", index=False)
    model = mc.AutoClassifier("boosting").fit(table.drop(columns="label"), table.label)
    model.estimator_ = Blend([model.estimator_] * 2, np.full(2, 0.5), np.ones(2))
    mc.save(model, "old")
    assert (
        "cannot be trained from disk"
        in cli("train rows.csv --label label -o new --like old --memory 1TB", status=2).err
    )


def test_trees_that_would_break_the_bound_are_not_grown(train, monkeypatch):
    monkeypatch.setattr(in_parts, "_FOR_TREES", 0.005)
    model = train(crossed_table(12_000), BOOSTING, room=ROOM)
    assert f"There is memory for only {model.estimator_.n_iter_} trees" in model.said
    assert model.estimator_.n_iter_ < 25


@pytest.fixture
def clock(monkeypatch):
    """Stops the time, but for a second at each report that starts with the given words, from `after` on."""

    def ticking(words, after):
        heard, report = [], progress.report
        monkeypatch.setattr(progress, "report", lambda line: (heard.append(line), report(line)))
        later = lambda: itertools.dropwhile(lambda line: not line.startswith(after), heard)  # noqa: E731
        monkeypatch.setattr(time, "monotonic", lambda: float(sum(line.startswith(words) for line in later())))

    return ticking


def test_a_budget_ends_the_rounds(train, clock):
    clock("Boosting", after="Binning")
    model = train(crossed_table(20_000), f"{BOOSTING} --budget 14", room=ROOM // 4)
    assert f"The budget left time for only {model.estimator_.n_iter_} trees" in model.said
    assert 10 < time.monotonic() <= 14


def test_a_budget_too_short_to_beat_the_sample_leaves_its_model(train, clock):
    clock("Boosting", after="Binning")
    model = train(table := crossed_table(12_000), f"{BOOSTING} --budget 1", room=ROOM)
    assert "left time to fit only the sample" in model.said
    assert model.estimator_.n_iter_ > 10
    assert model.accuracy_ == pytest.approx(model.score(table, table.label), abs=0.06)


def test_a_budget_ends_the_passes_of_a_linear_model(train, clock):
    clock("Fitting on", after="Building features")
    model = train(crossed_table(12_000), "--estimator logistic --param tol=1e-9 --budget 10")
    assert "passes over the rows" in model.said
    assert "Lower C" not in model.said
    assert time.monotonic() <= 13


@pytest.mark.slow
def test_the_bound_holds_for_the_scores_of_many_classes(tmp_path):
    """The scores alone take 450 MB."""
    import polars as pl

    X, y = blobs(1_000_000, 8, 100, spread=1)
    pl.DataFrame(X.round(3)).with_columns(label=y).write_csv(path := tmp_path / "rows.csv")
    job = "import sys, manyclass.cli.main as cli; cli.run(sys.argv[1:]); print(open('/proc/self/status').read())"
    flags = f"--label label --memory 550MB {BOOSTING} --param max_iter=16".split()
    command = [sys.executable, "-c", job, "train", path, "-o", tmp_path / "model", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "to all 1,000,000 rows" in done.stderr
    assert 1024 * int(done.stdout.split("VmHWM:")[1].split()[0]) < 550e6
