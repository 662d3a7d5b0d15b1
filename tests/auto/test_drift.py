import copy
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import manyclass as mc
from manyclass.format.records import tight_size
from manyclass.runtime.drift import columns
from manyclass.runtime.drift.monitor import DriftMonitor
from manyclass.utils.errors import DataWarning, InputError
from tests.encoders import SHAPES, picture
from tests.support import blobs, families, mixed_table, recorded_input, word_counts

RELEASED = Path(__file__).parents[1] / "fixtures/models/a21a6f3"


def logistic(**options):
    return mc.AutoClassifier("logistic", params={"C": 3}, **options)


def topics(n_rows, seed, classes=range(6)):
    """Texts of two words of their class, and of six from a long tail, so that new ones keep coming."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, n_rows)
    own = np.where(random.random((n_rows, 2)) < 0.2, random.integers(6, size=(n_rows, 2)), labels[:, None])
    tails, picks = random.zipf(1.3, (n_rows, 6)), random.integers(3, size=(n_rows, 2))
    words = np.hstack([np.char.add(np.char.add("topic", own.astype(str)), picks.astype(str)), tails.astype(str)])
    return list(map(" ".join, words)), labels


@cache
def text_model():
    return logistic().fit(*topics(1500, 0))


@cache
def table_pool():
    return mixed_table(23_000).pipe(lambda rows: (rows.drop(columns="label"), rows.label))


@cache
def table_model():
    X, y = table_pool()
    return logistic().fit(X[:3000], y[:3000])


def like_rows(n_rows=1500):
    return table_pool()[0][-n_rows:].copy()


def changes_of(found):
    return {column.name: [share.label for share in column.changes] for column in found.columns if column.moved}


@pytest.mark.parametrize("n_rows", [1, 10, 200, 20_000])
def test_like_rows_of_any_number_raise_no_alarm(n_rows):
    X = table_pool()[0][3000:]
    for seed in range(min(10, len(X) // n_rows)):
        assert not mc.drift(text_model(), topics(n_rows, 1 + seed)[0]).drifted
        assert not mc.drift(table_model(), X[seed * n_rows :][:n_rows]).drifted


def test_models_of_few_rows_raise_no_alarm_on_many():
    texts = topics(5000, 100)[0]
    assert not any(mc.drift(logistic().fit(*topics(60, seed)), texts).drifted for seed in range(10))


def test_the_rate_of_unknown_words_is_that_of_new_rows_not_the_zero_of_training():
    unknown = mc.drift(text_model(), topics(5000, 1)[0]).columns[0].unknown_words
    assert unknown.now > 0.05
    assert unknown.before == pytest.approx(unknown.now, rel=0.1)


def test_so_it_is_with_weights():
    model = logistic().fit(*topics(1500, 0), sample_weight=np.random.default_rng(0).integers(1, 5, 1500))
    unknown = mc.drift(model, topics(5000, 1)[0]).columns[0].unknown_words
    assert unknown.before == pytest.approx(unknown.now, rel=0.15)


def test_a_tenth_of_the_rows_from_an_unseen_class_is_noticed_by_its_words():
    found = mc.drift(text_model(), topics(1800, 1)[0] + topics(200, 2, [9])[0])
    words = {"topic90", "topic91", "topic92"}
    assert {share.name for share in found.columns[0].changes} == words
    assert {share.name for share in found.columns[0].new_values[:3]} == words
    assert found.accuracy.value < found.reference_accuracy


def test_another_language_moves_the_unknown_words_and_the_confidence():
    foreign = [f"wort{row} satz{row} ende{row}" for row in range(500)]
    found = mc.drift(text_model(), topics(1000, 1)[0] + foreign)
    assert "unknown words" in changes_of(found)["text"]
    assert (found.confidence.moved, found.unfamiliar.moved) == (True, True)


def test_a_class_that_grew_is_named_with_its_share():
    found = mc.drift(text_model(), topics(2000, 1, [0, 0, 0, 0, 0, 1, 2, 3, 4, 5])[0])
    first = found.moved_classes[0]
    assert (first.name, first.before, first.now) == ("0", pytest.approx(1 / 6, abs=0.03), pytest.approx(0.45, abs=0.05))


def test_hundreds_of_categories_that_each_move_a_little_are_noticed_together():
    random = np.random.default_rng(0)
    shops, y = np.char.add("shop ", random.integers(200, size=6000).astype(str)), random.integers(2, size=6000)
    model = logistic(types={"place": "category"}).fit(pd.DataFrame({"place": shops}), y)
    found = mc.drift(model, pd.DataFrame({"place": [f"shop {row % 100}" for row in range(3000)]}))
    assert changes_of(found) == {"place": ["100 values together"]}


@pytest.mark.parametrize(
    ("name", "change", "label"),
    [
        ("a", lambda cells: cells + 1, "over "),
        ("a", lambda cells: cells.mask(np.arange(len(cells)) % 10 == 0), "empty"),
        ("c", lambda cells: cells.mask(np.arange(len(cells)) % 10 == 0, -1000), "under "),
        ("d", lambda cells: cells - 1, "under "),
        ("colour", lambda cells: cells.replace("pink", "mauve"), "new values"),
        ("colour", lambda cells: cells.replace("red", "blue"), 'value "red"'),
        ("paid", lambda cells: cells.mask(np.arange(len(cells)) % 2 == 0, "yes"), "true"),
        ("day", lambda cells: cells.mask(np.arange(len(cells)) % 5 == 0), "empty"),
    ],
)
def test_only_the_column_that_was_changed_is_named_with_how_it_moved(name, change, label):
    X = like_rows()
    found = mc.drift(table_model(), X.assign(**{name: change(X[name])}))
    assert found.moved_columns == [name]
    assert any(own.startswith(label) for own in changes_of(found)[name])


def test_the_shares_of_a_number_are_those_of_the_rows_at_the_edge_that_is_named():
    X = like_rows()
    (change,) = mc.drift(table_model(), X.assign(d=X.d + 1)).columns[0].changes
    edge = float(change.what.removeprefix("over ").replace(",", ""))
    assert change.before == pytest.approx((table_pool()[0].d[:3000] > edge).mean(), abs=0.005)
    assert change.now == pytest.approx((X.d + 1 > edge).mean(), abs=0.005)


def test_later_dates_are_no_drift_by_themselves():
    (X, y), days = blobs(4000, 3), np.r_[np.arange(3000) // 5, 610 + np.arange(1000) % 7]
    X = pd.DataFrame(X, columns=list("abc")).assign(day=(np.datetime64("2024-01-01") + days).astype(str))
    found = mc.drift(logistic().fit(X[:3000], y[:3000]), X[3000:])
    assert not found.drifted
    assert 'only the empty cells of "day" count' in found.notes[0]


def test_a_category_with_a_long_tail_is_expected_to_bring_new_values():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"town": np.char.add("town ", random.zipf(1.2, 8000).astype(str)), "x": random.normal(size=8000)})
    found = mc.drift(logistic(types={"town": "category"}).fit(X[:2000], X.x[:2000] > 0), X[2000:])
    (unseen,) = (share for share in found.columns[0].shares if share.what == "new values")
    assert unseen.now > 0.2
    assert unseen.before == pytest.approx(unseen.now, abs=0.03)
    assert not found.drifted


@pytest.mark.filterwarnings("ignore:.*cannot be held out")
def test_a_frequent_row_whose_class_could_not_be_held_out_is_no_drift():
    def with_replies(n_rows, seed):
        texts, labels = topics(n_rows, seed)
        return texts + ["out of office"] * (n_rows // 4), np.r_[labels, [6] * (n_rows // 4)]

    model = logistic().fit(*with_replies(1200, 0))
    found = mc.drift(model, with_replies(4000, 1)[0])
    assert not found.drifted
    assert "misrepresent 20% of the training rows" in found.notes[0]
    assert mc.drift(model, with_replies(400, 1)[0] + ["out of office"] * 500).moved_classes[0].name == "6"


def test_with_times_new_rows_are_set_beside_the_latest():
    X, y = table_pool()
    moved = X.assign(a=X.a + (X.index >= 2400))
    model = logistic().fit(moved[:3000], y[:3000], times=np.arange(3000))
    assert not mc.drift(model, moved[-2000:]).drifted
    assert mc.drift(model, X[-2000:]).moved_columns == ["a"]


def customers(n_groups, seed):
    """Rows of whose columns one goes by the customer, and one does not."""
    random, groups = np.random.default_rng(seed), np.arange(n_groups).repeat(50)
    own, x = random.normal(size=n_groups)[groups], random.normal(size=(2, len(groups)))
    return pd.DataFrame({"own": own + 0.1 * x[0], "free": x[1]}), own + x[1] > 0, groups


def test_new_groups_are_no_drift_but_a_column_that_does_not_go_by_them_is_still_judged_sharply():
    X, y, groups = customers(30, 0)
    batches = [customers(20, seed)[0] for seed in range(1, 21)]
    grouped, plain = logistic().fit(X, y, groups=groups), logistic().fit(X, y)
    assert sum(mc.drift(plain, rows).drifted for rows in batches) > 10
    assert sum(mc.drift(grouped, rows).drifted for rows in batches) <= 1
    assert mc.drift(grouped, batches[0].assign(free=batches[0].free + 0.7)).moved_columns == ["free"]


def test_the_share_accepted_is_that_of_decide():
    texts = topics(1000, 1)[0]
    accepted = mc.drift(text_model(), texts, min_precision=0.9).accepted
    assert accepted.now == np.mean(text_model().decide(texts, min_precision=0.9).decision == "accept")
    assert accepted.before == pytest.approx(accepted.now, abs=0.06)
    with pytest.warns(DataWarning, match="Nothing is accepted"):
        assert mc.drift(text_model(), texts, min_precision=0.9999).accepted is None


def test_the_estimate_of_accuracy_follows_rows_that_are_harder():
    X, y = (own[3000:] for own in table_pool())
    is_hard = table_model().predict_proba(X).max(axis=1) < 0.8
    for rows in (X, X[is_hard]):
        estimate = mc.drift(table_model(), rows).accuracy
        assert estimate.value == pytest.approx(table_model().score(rows, y[rows.index]), abs=0.03)
    assert estimate.high < table_model().accuracy_ - 0.2


@pytest.mark.parametrize("how", ["calibrate", "validation"])
def test_the_rows_that_a_model_was_calibrated_on_become_its_own(how):
    X, y = table_pool()
    moved = X.assign(a=X.a + 1)
    if how == "calibrate":
        model = copy.deepcopy(table_model()).calibrate(moved[3000:4000], y[3000:4000])
    else:
        model = logistic().fit(X[:3000], y[:3000], X_val=moved[3000:4000], y_val=y[3000:4000])
    found = mc.drift(model, moved[-3000:])
    assert (found.drifted, found.reference_rows) == (False, 1000)
    assert mc.drift(model, X[-3000:]).moved_columns == ["a"]


def test_a_saved_model_finds_the_same(tmp_path):
    mc.save(table_model(), tmp_path / "model")
    X = like_rows().assign(colour="red")
    assert mc.drift(mc.load(tmp_path / "model"), X).as_dict() == mc.drift(table_model(), X).as_dict()


def test_a_profile_of_other_columns_is_refused_on_loading(tmp_path):
    (model := copy.copy(table_model())).profile_ = text_model().profile_
    mc.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="do not fit together"):
        mc.load(tmp_path / "model")


@pytest.mark.parametrize("model", [text_model, table_model])
def test_the_profile_adds_little_to_the_file(model):
    (bare := copy.copy(model())).profile_ = None
    assert 0 < tight_size(model()) - tight_size(bare) < 2500


@pytest.mark.parametrize(("max_size", "has_profile"), [(15_000, False), (60_000, True)])
def test_a_small_model_keeps_as_much_of_a_profile_as_fits(max_size, has_profile):
    model = logistic(max_size=max_size).fit(*topics(1500, 0))
    found = mc.drift(model, topics(5000, 1)[0])
    assert tight_size(model) <= max_size
    assert not found.drifted
    assert any("keeps no profile" in note for note in found.notes) != has_profile
    assert mc.drift(model, topics(1000, 2, [9])[0]).drifted


def test_the_result_does_not_depend_on_the_batches():
    model, texts = text_model(), topics(900, 1, range(8))[0]
    monitor = DriftMonitor(model)
    for start in range(0, 900, 70):
        monitor.add(rows := model.validate(texts[start : start + 70]), model.score_rows(rows))
    found, whole = monitor.result(), mc.drift(model, texts)
    assert changes_of(found) == changes_of(whole) != {}
    assert found.columns[0].unknown_words.now == pytest.approx(whole.columns[0].unknown_words.now)
    assert (found.columns[0].shares, found.unfamiliar) == (whole.columns[0].shares, whole.unfamiliar)
    assert found.accuracy.value == pytest.approx(whole.accuracy.value)


def test_rare_words_are_forgotten_so_that_memory_is_bounded_and_a_common_one_is_not(monkeypatch):
    monkeypatch.setattr(columns, "_COUNTED_WORDS", 500)
    model, monitor = text_model(), DriftMonitor(text_model())
    for batch in range(30):
        rows = model.validate([f"id{batch}x{row} {'fraud' * (row < 20)}" for row in range(100)])
        monitor.add(rows, model.score_rows(rows))
    assert len(monitor._columns._texts[0]._words.counts.keys) <= 500
    assert [(own.name, own.now) for own in monitor.result().columns[0].new_values] == [("fraud", 0.2)]


def test_pictures_move_by_their_distance_from_the_mean_one():
    shapes = list(SHAPES) * 40
    pictures = [picture(shape, seed) for seed, shape in enumerate(shapes * 2)]
    model = logistic().fit(pictures[:120], shapes)
    assert not mc.drift(model, pictures[120:]).drifted
    (column,) = mc.drift(model, [own.point(lambda value: 255 - value) for own in pictures[120:]]).columns
    assert column.changes[0].what.endswith("from the mean picture")


def test_texts_with_embeddings_are_one_column(text_encoder):
    model = logistic(embeddings=text_encoder).fit(*topics(400, 0))
    assert not mc.drift(model, topics(400, 1)[0]).drifted
    assert mc.drift(model, topics(400, 1, [9])[0]).moved_columns == ["text"]


def test_proteins_move_by_their_length():
    cells, labels = families(400)
    model = logistic().fit(cells[:200], labels[:200])
    assert not mc.drift(model, cells[200:]).drifted
    assert mc.drift(model, [cell[:40] for cell in cells[200:]]).columns[0].changes[0].what.endswith("characters")


@pytest.mark.parametrize("model", [logistic(), mc.Calibrated(mc.LogisticRegression())], ids=["sparse", "calibrated"])
def test_a_model_without_columns_has_its_predictions_checked(model):
    X, y = word_counts(2000) if isinstance(model, mc.AutoClassifier) else blobs(2000, spread=2)
    model.fit(X[:1000], y[:1000])
    found = mc.drift(model, X[1000:])
    assert (found.drifted, found.columns) == (False, [])
    assert "Only the predictions were checked" in found.notes[0]
    assert mc.drift(model, X[1000:][y[1000:] == 2]).moved_classes[0].name == "2"


def test_a_sparse_table_is_read_as_in_training():
    X, y = blobs(600)
    assert not mc.drift(logistic().fit(X[:300], y[:300]), sp.csr_array(X[300:])).drifted


@pytest.mark.parametrize(
    "name", ["auto-text", "auto-table", "auto-chain", "auto-images", "auto-libsvm", "auto-taxonomy"]
)
@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
def test_a_released_model_says_what_it_cannot_check(name):
    rows = recorded_input(json.loads((RELEASED / f"{name}.json").read_text()))
    found = mc.drift(mc.load(RELEASED / f"{name}.model"), rows)
    assert "keeps no profile" in found.notes[0]
    assert sum(share.now for share in found.classes) == pytest.approx(1)


def test_a_model_or_rows_that_cannot_be_checked_are_refused():
    with pytest.raises(InputError, match="is a LinearSVM"):
        mc.drift(mc.LinearSVM(), [[1]])
    with pytest.raises(InputError, match="predicts several labels a row"):
        mc.drift(mc.load(RELEASED / "auto-label-sets.model"), ["card"])
    with pytest.raises(ValueError, match="not fitted"):
        mc.drift(mc.AutoClassifier(), ["card"])
    with pytest.raises(InputError, match="at least one row"):
        mc.drift(table_model(), like_rows()[:0])
    with pytest.raises(InputError, match='no column "a"'):
        mc.drift(table_model(), like_rows().drop(columns="a"))
    with pytest.warns(DataWarning):
        untested = mc.AutoClassifier().fit(["lost card", "new pin"], ["card", "pin"])
    with pytest.raises(InputError, match="no held-out rows"):
        mc.drift(untested, ["card"])
