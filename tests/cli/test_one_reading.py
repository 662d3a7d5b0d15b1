"""The same rows give the same model and predictions, in whatever format or frame they come."""

import datetime as dt
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import manyclass as mc
from tests.support import tickets

pytestmark = pytest.mark.filterwarnings("ignore:(?!Equal labels):manyclass.utils.errors.DataWarning")

QUICK = "--estimator logistic --param C=1"
N_ROWS = 60
NOON = dt.datetime(2024, 1, 13, 12)

# A cell for a row of class k.
CELLS = {
    "number": lambda r, k: round(r.normal(k), 4),
    "money": lambda r, k: decimal.Decimal(f"{r.normal(5 + k):.3f}"),
    "whole": lambda r, k: int(r.integers(5) + 3 * k),
    "category": lambda r, k: ["red", "crème", "a, b", 'say "x"'][k + r.integers(2)],
    "flag": lambda r, k: bool(r.random() < 0.3 * (k + 0.5)),
    "text": lambda r, k: tickets(3, int(r.integers(1000)))[0][k],
    "day": lambda r, k: NOON.date() + dt.timedelta(int(40 * k + r.integers(90))),
    "moment": lambda r, k: NOON + dt.timedelta(seconds=int(1e6 * k + r.integers(1e7))),
    "time": lambda r, k: dt.time(6 * k + int(r.integers(8)), int(r.integers(60)), int(r.integers(60))),
    "length": lambda r, k: f"{r.normal(20 + k):.1f} mm",
    "code": lambda r, k: ["007.1", "038.11", "250.0", "041.4"][k + r.integers(2)],
    "vector": lambda r, k: r.normal(k, size=3).round(4).tolist(),
    "counts": lambda r, k: (r.integers(3, size=2) + k).tolist(),
    "tags": lambda r, k: [["pin", "card", "web"][k], *["new"] * int(r.integers(2))],
    "record": lambda r, k: {"age": round(r.normal(k), 4), "home": {"town": "abcd"[k + r.integers(2)]}},
}
LABELS = [["a", "b", "c"], [1, 2, 10], [1.0, 2.0, 3.0], ["01", "1", "1.10"], ["é", "NA", "ł"]]


def drawn_table(seed):
    random, classes = np.random.default_rng(seed), np.arange(N_ROWS) % 3
    columns = {}
    for kind in [list(CELLS)[seed % len(CELLS)], *random.choice(list(CELLS), 3)]:
        share = random.choice([0, 0.1])
        columns[str(kind)] = [None if random.random() < share else CELLS[kind](random, k) for k in classes]
    columns |= {"always": [CELLS["number"](random, k) for k in classes]}
    columns |= {"label": [LABELS[seed % len(LABELS)][k] for k in classes]}
    return pa.table({name: columns[name] for name in random.permutation(list(columns)).tolist()})


def flat(table):
    """For formats that have no records, and hold a list as text."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return [
        {name: str(cell) if type(cell) is list else cell for name, cell in row.items()} for row in table.to_pylist()
    ]


def to_excel(table, path):
    rows = flat(table)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        styles = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": style}) for kind, style in styles.items()}
        sheet.write_row(0, 0, list(rows[0]))
        for number, row in enumerate(rows, 1):
            for place, cell in enumerate(row.values()):
                sheet.write(number, place, cell, styles.get(type(cell)))


WRITERS = {
    "a.parquet": pq.write_table,
    "a.feather": pyarrow.feather.write_feather,
    "a.csv": lambda table, path: pd.DataFrame(flat(table)).to_csv(path, index=False),
    "a.tsv": lambda table, path: pd.DataFrame(flat(table)).to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.xlsx": to_excel,
    "a.jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "a.json": lambda table, path: pl.from_arrow(table).write_json(path),
}
FRAMES = {
    "Arrow": lambda table: table,
    "Polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas of objects": lambda table: pd.DataFrame(table.to_pylist(), dtype=object),
}


def names_of(model):
    return [str(label).removesuffix(".0") for label in model.classes_.tolist()]


def by_class(model, shares):
    return shares[:, np.argsort(names_of(model))]


@pytest.mark.parametrize("seed", range(len(CELLS)))
def test_every_format_and_frame_gives_one_model_and_takes_the_others_rows(cli, seed):
    table = drawn_table(seed)
    X, y, models = table.drop_columns("label"), table["label"].to_pylist(), {}
    for name, write in WRITERS.items():
        write(table, name)
        cli(f"train {name} --label label -o {name}.model {QUICK}")
        models[name] = mc.load(f"{name}.model")
    for name, frame_of in FRAMES.items():
        models[name] = mc.AutoClassifier("logistic", params={"C": 1}).fit(frame_of(X), y)
    first = models["a.parquet"]
    right = by_class(first, first.predict_proba(X))
    for name, model in models.items():
        assert model.features_.types_ == first.features_.types_, name
        assert sorted(names_of(model)) == sorted(names_of(first)), name
        assert_allclose(by_class(model, model.predict_proba(X)), right, atol=1e-4, err_msg=name)
    reordered = X.select(X.column_names[::-1])
    mc.save(models["pandas"], "pandas.model")
    for source in ("a.csv", "pandas"):
        right = models[source].predict_proba(X)
        for name, frame_of in FRAMES.items():
            assert_allclose(models[source].predict_proba(frame_of(reordered)), right, atol=1e-6, err_msg=name)
        reports = {cli(f"evaluate {source}.model {name} --label label --json").out[:60] for name in WRITERS}
        assert len(reports) == 1
        for name in WRITERS:
            shares = [float(row["probability"]) for row in cli(f"predict {source}.model {name}").rows]
            assert_allclose(shares, right.max(axis=1), atol=1e-6, err_msg=name)


def test_evaluate_skips_the_unlabelled_rows_that_training_skipped(cli):
    rows = [f"T-{n},{n % 3 * 10 + n / 100},c{n % 3}" for n in range(60)]
    Path("a.csv").write_text("\n".join(["id,x,label", *rows[:30], "T-?,to be measured,", *rows[30:]]))
    cli(f"train a.csv --label label -o model {QUICK}")
    assert "On 60 rows" in cli("evaluate model a.csv").out


def test_a_column_of_lists_that_is_given_a_type_stays_one(cli):
    frame = pd.DataFrame({"range": ["[0, 10]", "[10, 20]", "[20, 30]"] * 20, "label": [*"abc"] * 20})
    frame.to_csv("a.csv", index=False)
    cli(f"train a.csv --label label --type range=category -o model {QUICK}")
    in_python = mc.AutoClassifier("logistic", types={"range": "category"}).fit(frame[["range"]], frame.label)
    for model in (mc.load("model"), in_python):
        assert model.features_.types_ == {"range": "category"}
        assert model.predict(pd.DataFrame({"range": [[10, 20], [0, 10]]})).tolist() == ["b", "a"]


def two_columns():
    """The first tells the class."""
    random, y = np.random.default_rng(0), np.arange(90) % 3
    return np.c_[10 * y + random.random(90), random.normal(size=90)].round(3), y


@pytest.mark.parametrize(
    "names", [[0, 1], [1, 0], [2024, 2025], pd.MultiIndex.from_tuples([("spend", "mean"), ("spend", "max")])], ids=str
)
def test_columns_that_are_named_by_numbers_or_tuples_go_by_name(tmp_path, names):
    X, y = two_columns()
    frame = pd.DataFrame(X, columns=names)
    for model in (
        mc.AutoClassifier("logistic"),
        mc.LogisticRegression(),
        mc.DecisionTree(),
        mc.OneVsAll(mc.LinearSVM()),
    ):
        mc.save(model.fit(frame, y), tmp_path / "model")
        model = mc.load(tmp_path / "model")
        assert (model.predict(frame) == y).all()
        assert (model.predict(X) == y).all()
        if isinstance(model, mc.AutoClassifier):
            assert (model.predict(frame.iloc[:, ::-1]) == y).all()
            with pytest.raises(ValueError, match="no column"):
                model.predict(frame.set_axis([frame.columns[0], 7], axis="columns"))
        else:
            with pytest.raises(ValueError, match="same order"):
                model.predict(frame.iloc[:, ::-1])


def test_repeated_names_are_told_apart_by_their_order(cli):
    X, y = two_columns()
    frame = pd.DataFrame(X[:, ::-1], columns=["amount", "amount"])
    frame.assign(label=y).iloc[:, [2, 0, 1]].to_csv("a.csv", index=False)
    frame.to_excel("new.xlsx", index=False)
    cli(f"train a.csv --label label -o model {QUICK}")
    for name in ("a.csv", "new.xlsx"):
        assert [int(row["prediction"]) for row in cli(f"predict model {name}").rows] == y.tolist()
    for rows in (frame, pd.read_csv("a.csv"), pa.table(list(X.T[::-1]), names=["amount", "amount"])):
        assert mc.load("model").predict(rows).astype(int).tolist() == y.tolist()


def test_a_repeated_name_is_refused_where_one_column_is_meant(cli):
    X, y = two_columns()
    frame = pd.DataFrame({"amount": X[:, 0], "label": y})
    frame.to_csv("a.csv", index=False)
    frame.iloc[:, [0, 0, 1, 1]].to_csv("twice.csv", index=False)
    cli(f"train a.csv --label label -o model {QUICK}")
    assert 'twice.csv: There are two columns named "amount"' in cli("predict model twice.csv", status=2).err
    assert 'two columns named "label"' in cli("train twice.csv --label label -o other", status=2).err
    with pytest.raises(ValueError, match='two columns named "amount"'):
        mc.load("model").predict(frame.iloc[:, [0, 0]])


# The two rows of a header, and the ranges that are merged.
HEADERS = {
    "label merged down": ([["Q1", "", "Q2", "", "label"], ["a", "b", "c", "d", ""]], ["A1:B1", "C1:D1", "E1:E2"]),
    "names repeat": ([["Q1", "", "Q2", "", "label"], ["min", "max", "min", "max", ""]], ["A1:B1", "C1:D1", "E1:E2"]),
    "label above": ([["Q1", "", "Q2", "", "label"], ["min", "max", "min", "max", ""]], ["A1:B1", "C1:D1"]),
    "label below": ([["Q1", "", "Q2", "", ""], ["min", "max", "min", "max", "label"]], ["A1:B1", "C1:D1"]),
    "most merged down": ([["a", "b", "Q2", "", "label"], ["", "", "c", "d", ""]], ["A1:A2", "B1:B2", "C1:D1", "E1:E2"]),
    "one row": ([["Q1", "", "Q2", "", "label"]], ["A1:B1", "C1:D1"]),
}


@pytest.mark.parametrize("header", HEADERS)
def test_a_sheet_with_merged_headings_is_predicted_as_it_was_trained_on(cli, header):
    (X, y), (rows, merged) = two_columns(), HEADERS[header]
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        for cells in merged:
            sheet.merge_range(cells, "")
        for number, row in enumerate([*rows, *([b, -b, b * b, a, f"c{k}"] for (a, b), k in zip(X, y, strict=True))]):
            sheet.write_row(number, 0, row)
    assert "90 rows of 3 classes" in cli(f"train a.xlsx --label label -o model {QUICK}").err
    assert [row["prediction"] for row in cli("predict model a.xlsx").rows] == [f"c{k}" for k in y]
    assert '"accuracy": 1.0' in cli("evaluate model a.xlsx --json").out


@pytest.mark.parametrize("estimator", [mc.AutoClassifier("logistic"), mc.NaiveBayes(), mc.DecisionTree()], ids=str)
def test_a_vector_in_each_cell_is_so_many_numbers(estimator):
    X, y = two_columns()
    written, matrices = pd.DataFrame({"v": list(map(str, X))}), pd.DataFrame({"v": list(X[:, None])})
    for frame in (pd.DataFrame({"v": list(X)}), pd.DataFrame({"v": list(map(tuple, X))}), written, matrices):
        assert (estimator.fit(frame, y).predict(pl.DataFrame({"v": X})) == y).all()
        assert estimator.feature_names_in_.tolist() == ["v[0]", "v[1]"]
    with pytest.raises(ValueError, match="not a list of 2 numbers"):
        estimator.predict(pd.DataFrame({"v": [[1.0, 2.0, 3.0]]}))


@pytest.mark.parametrize("estimator", ["logistic", "decision-tree"])
def test_every_verb_takes_every_kind_of_column(cli, estimator):
    random, classes = np.random.default_rng(0), np.arange(N_ROWS) % 3
    columns = {kind: [cell(random, k) for k in classes] for kind, cell in CELLS.items()}
    pq.write_table(pa.table(columns | {"label": classes}), "a.parquet")
    cli(f"train a.parquet --label label -o model --estimator {estimator} --report page.html")
    assert all(name in cli("inspect model").out for name in ("time", "vector[2]", "record.home.town"))
    assert all(row["explanation"] for row in cli("predict model a.parquet --explain --keep vector").rows)
    rows = pd.read_parquet("a.parquet")
    assert "vector[0]" in mc.Report.from_estimator(mc.load("model"), rows, 2 - classes).html


def test_arrays_of_pixels_in_a_column_are_images_if_it_is_typed_so():
    y = np.arange(30) % 2
    pixels = [(100 * (np.random.default_rng(n).random((8, 8, 3)) + k)).astype(np.uint8) for n, k in enumerate(y)]
    assert_allclose(mc.ImageFeatures().fit_transform(pd.Series(pixels)), mc.ImageFeatures().fit_transform(pixels))
    frame = pd.DataFrame({"photo": pixels})
    assert mc.AutoClassifier("logistic", types={"photo": "image"}).fit(frame, y).score(frame, y) == 1


def test_a_series_of_vectors_is_a_matrix():
    X, y = two_columns()
    assert (mc.AutoClassifier("logistic").fit(pd.Series(list(X)), y).predict(X) == y).all()


def labelled(path, labels, count=30):
    rows = "".join(f"{n % 3 * 10 + n / 100},{labels[n % 3]}\n" for n in range(count))
    Path(path).write_text(f"x,label\n{rows}", "utf-8")


@pytest.mark.parametrize("flags", ["", "--memory 2GB"])
@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (["-1", "0", "1"], ["-1.0", "0.00", "+1"]),
        (["1", "1.5", "2"], ["1.000000000000000000e+00", "1.5", "2.0"]),
        (["café", "thé", "x"], ["cafe\u0301", "the\u0301", "x"]),
    ],
)
def test_equal_labels_are_one_class_for_every_verb(cli, usual, other, flags):
    labelled("usual.csv", usual)
    labelled("other.csv", other, 36)
    for files in ("usual.csv other.csv", "other.csv usual.csv"):
        assert "count as one class" in cli(f"train {files} --label label -o model {QUICK} {flags}").err
        assert mc.load("model").classes_.tolist() == usual
    cli(f"train other.csv --label label -o other {QUICK}")
    assert '"accuracy": 1.0' in cli("evaluate other usual.csv --json").out
    assert "fixes 0 rows and breaks 0" in cli("compare model other usual.csv").out
    assert "On 30 rows" in cli("compare other model usual.csv").out
    assert cli(f"audit usual.csv other.csv --label label {QUICK}").rows == []


def test_labels_that_only_look_equal_stay_apart():
    labels = ["01", "1", "1.1", "1.10", "1e0", "10"]
    model = mc.AutoClassifier("logistic").fit(np.arange(60)[:, None] % 6 + 0.5, labels * 10)
    assert sorted(model.classes_) == sorted(labels)


@pytest.mark.parametrize("flag", ["--label-separator |", "--path-separator |"])
def test_equal_labels_are_one_within_sets_and_paths(cli, flag):
    labelled("a.csv", ["thé|a", "the\u0301|b", "x|c"])
    labelled("b.csv", ["the\u0301|a", "thé|b", "x|c"])
    cli(f"train a.csv --label label -o model {QUICK} {flag}")
    model = mc.load("model")
    names = model.paths_.taxonomy.names if "path" in flag else model.classes_.tolist()
    assert sum(name in ("thé", "the\u0301") for name in names) == 1
    assert cli("evaluate model a.csv --json").out == cli("evaluate model b.csv --json").out


def test_a_field_and_a_column_of_one_name_are_not_chosen_between(cli):
    trained = pl.DataFrame({"user.age": np.arange(60.0) % 20, "label": ["a"] * 30 + ["b"] * 30})
    trained.write_parquet("trained.parquet")
    cli("train trained.parquet --label label -o model")
    (both := trained.with_columns(user=pl.struct(age=-pl.col("user.age")))).write_parquet("both.parquet")
    assert 'two columns named "user.age"' in cli("predict model both.parquet", status=2).err
    with pytest.raises(ValueError, match=r'two columns named "user\.age"'):
        mc.load("model").predict(both)
