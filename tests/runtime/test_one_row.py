"""A single row takes its own way, which must give what the same row gets in a batch."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import manyclass as mc
from manyclass.features.tabular.one_record import RecordReader
from manyclass.runtime.answers import Answerer
from manyclass.utils.errors import InputError, collecting_warnings
from tests.deployed import DECISIONS, FAMILIES, fitted, new_rows, records_of, repeating_table, typed_table
from tests.support import blobs, tickets

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")


def answerer_of(model, top=1, **options):
    return Answerer(model, model.decision_options(**options), top)


def outcome(answer):
    with collecting_warnings() as warnings:
        try:
            return answer(), warnings
        except InputError as error:
            return {"error": str(error)}, []


def assert_as_in_a_batch(answerer, rows, are_quick=True):
    for row in rows:
        assert not are_quick or answerer._score_row(row) is not None
        wanted, warnings = outcome(lambda row=row: answerer.for_batch([row])[1][0])
        found = outcome(lambda row=row: answerer.for_row(row))
        close = {name: pytest.approx(own, abs=1e-9) if type(own) is float else own for name, own in wanted.items()}
        assert found == (close, warnings)
        assert [(name, type(own)) for name, own in found[0].items()] == [(n, type(own)) for n, own in wanted.items()]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_record_is_scored_alike_by_every_family(family):
    assert_as_in_a_batch(answerer_of(fitted(family), top=4), records_of(new_rows())[-20:])


@pytest.mark.parametrize("options", DECISIONS, ids=lambda options: " ".join(options))
def test_a_record_gets_the_same_decision(options):
    assert_as_in_a_batch(answerer_of(fitted("boosting"), **options), records_of(new_rows()))


@pytest.mark.parametrize("kind", [mc.GradientBoosting, mc.RandomForest])
def test_trees_give_a_single_row_the_scores_of_a_batch_with_known_unseen_and_missing_categories(kind):
    random = np.random.default_rng(0)
    codes = random.choice([*range(60), None], 2000)
    table = pd.DataFrame({"code": pd.Categorical(codes), "x": np.where(codes == 7, np.nan, random.normal(size=2000))})
    model = kind(random_state=0).fit(table, [1 if own is None else own % 3 for own in codes])
    assert model.trees_.binning.statistics
    raw = np.array([[code, x] for code in (*range(-2, 63), 0.5, -0.0, np.nan) for x in (0.3, np.nan)])
    assert_array_equal([model.trees_.scores(row[None])[0] for row in raw], model.trees_.scores(raw))


def test_a_column_remembers_only_so_many_new_categories():
    reader, row = RecordReader(fitted("logistic").features_, None), records_of(new_rows())[0]
    found = [reader.read(row | {"code": f"new {number % 1200}"}).raw for number in range(2400)]
    assert_array_equal(found[:1200], found[1200:])
    assert 1000 < max(map(len, reader._known)) < 1200


ODD_CELLS = [
    *(None, "", " ", "n/a", float("nan"), float("inf"), 1e31, 10**400, 2**60, True, 0, 1, 3.0, -2, Decimal("1.5")),
    *(
        "3",
        "-2.5",
        "1,5",
        "1_0",
        "1e3",
        " 2 ",
        "yes",
        "F",
        "red",
        " Red",
        "None",
        "c3",
        "['red']",
        "2022-02-03",
        "7:30",
    ),
    *(np.float32(0.1), np.int8(2), np.str_("red"), np.bool_(True), pd.NA, pd.NaT, pd.Timestamp("2022-02-03 04:05")),
    *(date(2022, 2, 3), datetime(2022, 2, 3, 4), [], ["red"], [1, 2], {"a": 1}, b"red"),
]


@pytest.mark.parametrize("name", typed_table(8)[0].columns)
def test_any_cell_gives_the_same_answer_warning_or_error(name):
    row, answerer = records_of(new_rows())[0], answerer_of(fitted("logistic"), min_precision=0.7)
    assert_as_in_a_batch(answerer, [row | {name: cell} for cell in ODD_CELLS * 2], are_quick=False)


def test_copies_of_training_rows_get_their_labels_back():
    table, labels = repeating_table()
    model = mc.AutoClassifier("logistic").fit(table, labels)
    assert model.repeats_ is not None
    assert_as_in_a_batch(answerer := answerer_of(model, min_precision=0.8), records_of(table[:40]))
    assert [answerer.for_row(row)["prediction"] for row in records_of(table[:40])] == labels[:40].tolist()


def test_a_vector_may_be_a_list_an_array_or_its_items():
    X, y = blobs()
    answerer = answerer_of(mc.AutoClassifier("logistic").fit([{"v": row} for row in X.tolist()], y))
    items = {f"v[{at}]": own for at, own in enumerate(X[0].tolist())}
    assert_as_in_a_batch(answerer, [{"v": X[0].tolist()}, {"v": X[1]}, {"v": X[2].astype("f4")}, items])
    assert_as_in_a_batch(answerer, [{"v": [1.0]}, {"v": None}, {"v": ["a"] * 6}], are_quick=False)


def test_rows_of_a_new_group_are_judged_apart():
    (X, y), groups = blobs(900, spread=2), np.arange(900) % 60
    table = pd.DataFrame(X[:, :2], columns=["x", "z"]).assign(customer=[f"c{own}" for own in groups])
    model = mc.AutoClassifier("logistic", types={"customer": "category"}).fit(table, np.where(y, groups % 4, y))
    assert model.shifts_
    rows = records_of(pd.concat([table[:15], table[:15].assign(customer="new")]))
    assert_as_in_a_batch(answerer_of(model, min_precision=0.6, set_coverage=0.8), rows)


@pytest.fixture(scope="module", params=["characters", "words", "two classes"])
def of_texts(request):
    texts, labels = tickets(300)
    if request.param == "words":  # long texts have no character n-grams
        texts = [" ".join([text] * 20) for text in texts]
    model = mc.AutoClassifier("linear-svm").fit(
        texts, np.array(labels) == labels[0] if " " in request.param else labels
    )
    assert bool(model.features_.only_text.features.lengths_[2]) == (request.param != "words")
    return answerer_of(model, top=2, min_precision=0.9)


@given(
    st.lists(st.sampled_from([*tickets(6)[0], "PIN", "?!", "é", "Ｃard", "卡", "😀", "\n", " ", "['a']"])).map(" ".join)
)
def test_a_text_is_scored_alike(of_texts, text):
    assert_as_in_a_batch(of_texts, [text, {"text": text}], are_quick=bool(text.strip()) and text[0] != "[")


def test_texts_around_the_size_of_the_kept_arrays_are_scored_alike(of_texts):
    assert_as_in_a_batch(
        of_texts, [text[:size] for text in ("?" * 9000, "my card " * 999) for size in (2048, 2049, 7000, 3)]
    )


def test_decide_keeps_its_thresholds_but_not_past_a_calibration_and_warns_each_time(monkeypatch):
    X, y = blobs(600, spread=2)
    model, made = mc.AutoClassifier("logistic").fit(X[:300], y[:300]), []
    monkeypatch.setattr(model, "policy", lambda *given, own=model.policy: made.append(own(*given)) or made[-1])
    for _ in range(2):
        with pytest.warns(UserWarning, match="Nothing is accepted"):
            model.decide(X[:1], min_precision=0.9999)
    before = model.decide(X[:1], min_precision=0.6).notes
    assert len(made) == 2
    model.calibrate(X[300:], y[300:])
    assert model.decide(X[:1], min_precision=0.6).notes != before


def test_decide_gives_a_single_row_what_a_batch_gets_after_each_change_and_keeps_no_model_alive():
    rows = records_of(new_rows())[-12:]
    model, options = mc.AutoClassifier("logistic"), DECISIONS[2]
    for seed, change in enumerate((model.fit, model.calibrate, model.fit), 5):
        change(*typed_table(seed=seed))
        for own in (model, pickle.loads(pickle.dumps(model))):
            singly = pd.concat([own.decide([row], **options).to_pandas() for row in rows], ignore_index=True)
            pd.testing.assert_frame_equal(singly, own.decide(rows, **options).to_pandas())
    watch = weakref.ref(model)
    del model, change
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize("kind", ["texts", "boosting", "neural-network", "neighbors"])
def test_threads_that_share_a_predictor_get_the_answers_of_one_thread(kind, tmp_path):
    model = mc.AutoClassifier("linear-svm").fit(*tickets(300)) if kind == "texts" else fitted(kind)
    rows = tickets(60, seed=1)[0] if kind == "texts" else records_of(new_rows())
    mc.save(model, path := tmp_path / "model")
    alone, shared = (mc.Predictor(path, top=2, min_precision=0.6) for _ in range(2))
    wanted = list(map(alone.predict_one, rows)), alone.predict(rows)
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda _: (list(map(shared.predict_one, rows)), shared.predict(rows)), range(24))
        assert list(found) == [wanted] * 24


def test_decisions_become_a_frame_of_either_library():
    found = fitted("logistic").decide(records_of(new_rows()), min_precision=0.8, set_coverage=0.9)
    wanted = {name: getattr(found, name).tolist() for name in ("prediction", "probability", "decision")}
    wanted["set"] = found.sets
    assert found.to_pandas().to_dict("list") == wanted == found.to_polars().to_dict(as_series=False)
