import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import manyclass as mc
from tests.cli.conftest import ticket_table
from tests.encoders import write_photos, write_text_encoder
from tests.support import blobs

HINTS = [f"likeliest_{rank}{end}" for rank in (1, 2, 3) for end in ("", "_probability")] + ["why_suggested"]
QUICK = "--estimator logistic --param C=10"
POOL = ticket_table(80, seed=2).assign(id=range(1000, 1080))


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def fill(name, truth, column="label", blanks=0):
    """Label a worksheet as a person would, but for its first `blanks` rows."""
    sheet = read(name)
    sheet[column] = np.asarray(truth)[sheet.iloc[:, 0].astype(int) - 1]
    sheet.assign(**{column: sheet[column].astype(str).where(sheet.index >= blanks, "")}).to_csv(name, index=False)
    return sheet


@pytest.fixture
def pool(trained):
    POOL.drop(columns="label").assign(link="a page").to_csv("pool.csv", index=False)
    return trained


def test_the_worksheet_has_the_rows_their_cells_hints_and_an_empty_label(pool):
    done = pool("suggest model pool.csv --count 12 --keep link")
    sheet, found = pd.DataFrame(done.rows), mc.suggest(mc.load("model"), pd.read_csv("pool.csv"), 12)
    assert list(sheet) == ["row", "id", "text", "amount", "link", *HINTS, "label"]
    assert sheet.row.astype(int).tolist() == (found.rows + 1).tolist()
    assert sheet.text.tolist() == POOL.text[found.rows].tolist()
    assert sheet.amount.astype(float).tolist() == POOL.amount[found.rows].tolist()
    assert sheet.likeliest_2.tolist() == found.classes[:, 1].tolist()
    assert set(sheet.label) == {""}
    assert "Chose 12 of 80 rows" in done.err
    assert "--validation" in done.err


@pytest.mark.parametrize(
    "files",
    ["train.csv sheet.csv --label label", "sheet.csv train.csv --label label", "train.csv sheet.csv --like model"],
)
def test_a_filled_worksheet_trains_as_the_bare_rows_would(pool, files):
    pool("suggest model pool.csv --count 30 -o sheet.csv")
    rows = fill("sheet.csv", POOL.label, blanks=4).row.astype(int) - 1
    POOL.iloc[rows[4:]].to_csv("bare.csv", index=False)
    flags = "" if "--like" in files else QUICK
    assert "Skipped 4 rows without a label" in pool(f"train {files} {flags} -o new").err
    pool(f"train {files.replace('sheet', 'bare')} {flags} -o bare")
    assert mc.load("new").features_.input_names_ == ["id", "text", "amount"]
    assert pool("predict new test.csv").out == pool("predict bare test.csv").out


def test_a_worksheet_alone_has_no_hint_among_its_features(pool):
    pool("suggest model pool.csv --count 60 -o sheet.csv")
    fill("sheet.csv", POOL.label)
    pool(f"train sheet.csv --label label {QUICK} -o new")
    assert mc.load("new").features_.input_names_ == ["id", "text", "amount"]


@pytest.mark.parametrize("flags", [f"--label label {QUICK}", f"--label label {QUICK} --ignore link", "--like model"])
def test_kept_columns_and_a_labellers_notes_are_left_out(pool, flags):
    pool("suggest model pool.csv --count 20 --keep link -o sheet.csv")
    fill("sheet.csv", POOL.label).assign(notes=lambda sheet: sheet.label).to_csv("sheet.csv", index=False)
    pool(f"train train.csv sheet.csv {flags} -o new")
    assert mc.load("new").column_names == ["text", "amount"]


@pytest.mark.parametrize("ids", [range(150), [f"T-{7919 * row % 1000}" for row in range(150)]])
def test_ids_and_ignored_columns_that_the_pool_lacks_stay_out_of_the_features(cli, ids):
    ticket_table().assign(id=ids, solved_by=lambda rows: rows.label).to_csv("train.csv", index=False)
    POOL[["text", "amount"]].to_csv("pool.csv", index=False)
    cli(f"train train.csv --label label --ignore solved_by {QUICK} -o model")
    cli("suggest model pool.csv --count 70 -o sheet.csv")
    fill("sheet.csv", POOL.label)
    for flags in (f"--label label --ignore solved_by {QUICK}", "--like model"):
        done = cli(f"train train.csv sheet.csv {flags} -o new")
        assert "Trained on 220 rows" in done.err
        assert "repeat" not in done.err + done.out
        assert mc.load("new").column_names == ["text", "amount"]


def test_weights_and_groups_that_the_pool_lacks_get_defaults(pool):
    ticket_table().assign(times=2, thread=np.arange(150) // 2).to_csv("train.csv", index=False)
    pool(f"train train.csv --label label --weight times --group thread {QUICK} -o model")
    pool("suggest model pool.csv --count 20 -o sheet.csv")
    assert fill("sheet.csv", POOL.label)[["times", "thread"]].drop_duplicates().to_numpy().tolist() == [["1", ""]]
    assert "Trained on 170 rows" in pool("train train.csv sheet.csv --like model -o new").err


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.parquet", "sheet.jsonl"])
def test_other_formats_go_back_into_training_too(pool, name):
    pool(f"suggest model pool.csv --count 20 -o {name}")
    reader, writer, options = {
        ".xlsx": (partial(pd.read_excel, engine="calamine"), pd.DataFrame.to_excel, {}),
        ".parquet": (pd.read_parquet, pd.DataFrame.to_parquet, {}),
        ".jsonl": (pd.read_json, pd.DataFrame.to_json, {"orient": "records", "lines": True}),
    }[Path(name).suffix]
    sheet = reader(name, **options)
    writer(sheet.assign(label=POOL.label.to_numpy()[sheet.row - 1]), name, index=False, **options)
    assert "Trained on 170 rows" in pool(f"train train.csv {name} --label label {QUICK} -o new").err
    assert mc.load("new").column_names == ["text", "amount"]


def test_escaped_cells_and_names_are_read_back_as_they_were(cli):
    def marked(rows):
        return rows.assign(text="@bank " + rows.text, **{"@site": np.resize(["+a", "=b"], len(rows))})

    marked(ticket_table()).to_csv("train.csv", index=False)
    marked(POOL).drop(columns="label").to_csv("pool.csv", index=False)
    cli(f"train train.csv --label label {QUICK} -o model")
    for name, flag in (("escaped", ""), ("raw", "--raw-cells")):
        cli(f"suggest model pool.csv --count 30 -o {name}.csv {flag}")
        assert fill(f"{name}.csv", POOL.label).text.str.startswith("'").all() == (name == "escaped")
        cli(f"train train.csv {name}.csv --label label {QUICK} -o {name}")
    assert cli("predict escaped pool.csv").out == cli("predict raw pool.csv").out
    again = cli("suggest escaped pool.csv --count 80").rows
    assert {row["row"] for row in again} == {str(row) for row in range(1, 81)} - set(read("escaped.csv").row)


@pytest.mark.parametrize("amount", ["{:.0f},125", "{:.0f}.125"])
def test_numbers_that_only_their_file_could_settle_keep_their_values(cli, amount):
    for name, rows in (("train.csv", ticket_table()), ("pool.csv", POOL.drop(columns="label"))):
        rows.assign(amount=rows.amount.map(amount.format)).to_csv(name, index=False, sep=";")
    cli(f"train train.csv --label label --decimal comma {QUICK} -o model")
    cli("suggest model pool.csv --decimal comma --count 30 -o sheet.csv")
    rows = fill("sheet.csv", POOL.label).row.astype(int) - 1
    cli(f"train sheet.csv --label label --ignore text --type amount=number {QUICK} -o new")
    expected = (POOL.amount[rows].round() + 0.125) * (1000 if "." in amount[-4:] else 1)
    assert mc.load("new").features_.encoders_[0].mean == pytest.approx(expected.mean(), rel=1e-3)


def test_labelled_and_excluded_rows_are_passed_over(pool):
    POOL.assign(label=POOL.label.where(POOL.index < 50)).to_csv("pool.csv", index=False)
    pool("suggest model pool.csv --count 10 -o first.csv")
    done = pool("suggest model pool.csv --exclude first.csv")
    assert {row["row"] for row in done.rows} == {str(row) for row in range(51, 81)} - set(read("first.csv").row)
    assert "Skipped 50 rows with a label" in done.err
    assert "Found only 20 rows" in done.err


def test_a_worksheet_is_replaced_only_while_it_holds_no_label(pool):
    pool("suggest model pool.csv --count 5 -o sheet.csv")
    pool("suggest model pool.csv --count 6 -o sheet.csv")
    fill("sheet.csv", POOL.label, blanks=5)
    before = Path("sheet.csv").read_text()
    for name in ("sheet.csv", "train.csv"):
        assert "it holds labels" in pool(f"suggest model pool.csv -o {name}", status=2).err
    assert Path("sheet.csv").read_text() == before


def test_rows_count_through_several_files_and_a_pipe(pool):
    rows = read("pool.csv")
    rows[:30].to_csv("a.csv", index=False)
    rows[30:].to_csv("b.csv", index=False)
    whole = pool("suggest model pool.csv --count 20").out
    assert pool("suggest model a.csv b.csv --count 20").out == whole
    command = [sys.executable, "-m", "manyclass", "suggest", "model", "-", "--count", "20"]
    assert subprocess.run(command, input=Path("pool.csv").read_text(), capture_output=True, text=True).stdout == whole


def test_a_feature_named_row_keeps_its_name_and_its_values(cli):
    ticket_table().rename(columns={"amount": "row"}).to_csv("train.csv", index=False)
    POOL.rename(columns={"amount": "row"}).drop(columns="label").to_csv("pool.csv", index=False)
    cli(f"train train.csv --label label {QUICK} -o model")
    cli("suggest model pool.csv --count 20 -o sheet.csv")
    sheet = fill("sheet.csv", POOL.label)
    assert sheet.row.astype(float).tolist() == POOL.amount[sheet.pool_row.astype(int) - 1].tolist()
    cli(f"train sheet.csv train.csv --label label {QUICK} -o new")
    assert mc.load("new").column_names == ["text", "row"]


def test_files_without_a_header_are_continued(cli):
    X, y = blobs(200, 3, 3)
    pd.DataFrame(X[:100]).assign(y=y[:100]).to_csv("train.csv", index=False, header=False)
    pd.DataFrame(X[100:]).to_csv("pool.csv", index=False, header=False)
    cli(f"train train.csv --label last {QUICK} -o model")
    cli("suggest model pool.csv --count 20 -o sheet.csv")
    fill("sheet.csv", y[100:], "column 4")
    for flags in (f"--label last {QUICK}", "--like model"):
        assert "Trained on 120 rows of 3 classes" in cli(f"train train.csv sheet.csv {flags} -o new").err


def test_a_pair_of_arrays_is_continued(cli):
    X, y = blobs(200, 3, 3)
    for name, array in (("X.npy", X[:100]), ("y.npy", y[:100]), ("pool.npy", X[100:])):
        np.save(name, array)
    cli(f"train X.npy y.npy {QUICK} -o model")
    cli("suggest model pool.npy --count 20 -o sheet.csv")
    fill("sheet.csv", y[100:], read("sheet.csv").columns[-1])
    assert "Trained on 120 rows of 3 classes" in cli("train X.npy y.npy sheet.csv --like model -o new").err


def test_a_fasttext_file_is_continued_from_a_text_a_line(cli):
    rows = ticket_table()
    Path("train.txt").write_text("".join("__label__" + rows.label + " " + rows.text + "\n"))
    Path("pool.txt").write_text("".join(POOL.text + "\n"))
    cli(f"train train.txt {QUICK} -o model")
    cli("suggest model pool.txt --count 20 -o sheet.csv")
    assert list(fill("sheet.csv", POOL.label)) == ["row", "text", *HINTS, "label"]
    assert "Trained on 170 rows of 3 classes" in cli(f"train train.txt sheet.csv {QUICK} -o new").err


def test_lists_of_numbers_come_back_as_lists(cli):
    X, y = blobs(200, 4, 3)
    pd.DataFrame({"vector": list(X[:100]), "label": y[:100]}).to_parquet("train.parquet")
    pd.DataFrame({"vector": list(X[100:])}).to_parquet("pool.parquet")
    cli(f"train train.parquet --label label {QUICK} -o model")
    assert "Warning" not in cli("suggest model pool.parquet --count 20 -o sheet.csv").err
    fill("sheet.csv", y[100:])
    assert "Trained on 120 rows of 3 classes" in cli("train train.parquet sheet.csv --like model -o new").err
    assert len(cli("suggest new pool.parquet").rows) == 80


def test_sparse_rows_are_given_by_their_numbers_whatever_their_label(cli):
    X, y = blobs(200, 4, 3)
    dump_svmlight_file(X[:100], y[:100], "train.svm", zero_based=False)
    dump_svmlight_file(X[100:], 0 * y[100:], "pool.svm", zero_based=False)
    cli(f"train train.svm {QUICK} -o model")
    done = cli("suggest model pool.svm --count 20")
    assert len({row["row"] for row in done.rows}) == 20
    assert "Find the rows by their numbers" in done.err


def test_images_are_given_by_paths_that_hold_in_any_folder(cli):
    write_photos("photos")
    paths = write_photos("new", 3, seed=1)
    Path("new/disc/broken.png").write_text("no picture")
    Path("sheets").mkdir()
    cli(f"train photos {QUICK} -o model")
    cli("suggest model new -o sheets/sheet.csv")
    sheet = read("sheets/sheet.csv")
    assert sorted(sheet.image) == sorted(str(path.absolute()) for path in paths)
    sheet.assign(label=[Path(path).parent.name for path in sheet.image]).to_csv("sheets/sheet.csv", index=False)
    for flags in (QUICK, "--like model"):
        assert "Trained on 27 rows of 3 classes" in cli(f"train photos sheets/sheet.csv {flags} -o again").err
    assert "Give new rows" in cli("suggest again new", status=2).err


def test_a_model_with_embeddings_finds_its_encoder_elsewhere(cli):
    write_text_encoder(Path("encoder"))
    cli(f"train train.csv --label label --embeddings encoder {QUICK} -o model")
    Path("encoder").rename("moved")
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    assert len(cli("suggest model pool.csv --count 7 --embeddings moved --threads 1").rows) == 7


def test_each_level_of_a_tree_gets_its_column(cli):
    def with_team(rows):
        return rows.assign(team=np.where(rows.label == "refund", "money", "access"))

    with_team(ticket_table()).to_csv("train.csv", index=False)
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    cli(f"train train.csv --label team --label label {QUICK} -o model")
    cli("suggest model pool.csv --count 20 -o sheet.csv")
    fill("sheet.csv", with_team(POOL).team, "team")
    assert set(fill("sheet.csv", POOL.label).likeliest_1) <= {"money/refund", "access/card", "access/pin"}
    assert "Trained on 170 rows" in cli("train train.csv sheet.csv --like model -o new").err


def test_sets_of_labels_are_suggested_for(cli):
    ticket_table().assign(label=lambda rows: rows.label + "|ticket").to_csv("train.csv", index=False)
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    cli(f"train train.csv --label label --label-separator | {QUICK} -o model")
    assert "means no labels" in cli("suggest model pool.csv --count 20 -o sheet.csv").err
    fill("sheet.csv", POOL.label + "|ticket")
    assert "Trained on 170 rows" in cli("train train.csv sheet.csv --like model -o new").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model test.csv", 'test.csv: Every row has a label in "label"'),
        ("model header.csv", "has a header but no rows"),
        ("model narrow.csv", 'narrow.csv has no column "amount"'),
        ("model pool.csv --exclude narrow.csv", 'narrow.csv has no column "amount"'),
        ("model pool.csv --exclude pool.csv", "Give new rows"),
        ("model pool.csv --keep lnik", 'Did you mean "link"'),
        ("model pool.csv --keep why_suggested", "clashes with a column of the output"),
        ("model pool.csv -o pool.csv", "it is also an input"),
        ("model pool.csv -o sheet.npy", "Cannot write .npy files"),
    ],
)
def test_mistakes_are_named(pool, line, message):
    POOL[["text", "amount"]][:0].to_csv("header.csv", index=False)
    POOL[["id", "text"]].to_csv("narrow.csv", index=False)
    assert message in pool(f"suggest {line}", status=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label amount --estimator robust-regression", "predicts a number"),
        ("--label label --sequence id", "sequences"),
    ],
)
def test_numbers_and_sequences_are_refused(cli, flags, message):
    ticket_table(60).assign(id=np.arange(60) // 4).to_csv("train.csv", index=False)
    cli(f"train train.csv {flags} -o model")
    assert message in cli("suggest model test.csv", status=2).err
