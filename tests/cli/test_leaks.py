"""No command destroys a file of another kind, or shows more of the data than it must."""

import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import manyclass as mc
from tests.cli.conftest import ticket_table
from tests.support import blobs, tickets

SECRET = "hunter2zebra"
WRITERS = {
    "model": ["train train.csv --label label -o", "calibrate model test.csv -o"],
    "table": ["predict model test.csv -o", "audit train.csv --label label -o"],
    "report": ["evaluate model test.csv --report", "compare model model test.csv --report"],
}
COMMANDS = [(kind, command) for kind, commands in WRITERS.items() for command in commands]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(name):
    return Path(name).stat().st_mode & 0o777


@pytest.mark.parametrize(("kind", "command"), COMMANDS)
def test_an_output_replaces_only_its_own_kind(trained, kind, command):
    shutil.copy("model", "model.csv")
    shutil.copy("train.csv", "precious.csv")
    Path("page.html").write_text("<!DOCTYPE html><p>Hello")
    Path("script.py").write_text("print(1)\n")
    kinds = {"model.csv": "model", "precious.csv": "table", "page.html": "report", "script.py": None}
    for name in (name for name, own in kinds.items() if own != kind):
        before = Path(name).read_bytes()
        assert f"a {kind}. Choose another name" in trained(command, name, status=2).err
        assert Path(name).read_bytes() == before
    Path("again").touch()
    trained(command, "again")
    trained(command, "again")


def test_nothing_in_an_input_folder_is_replaced(trained):
    for number, (text, label) in enumerate(zip(*tickets(30), strict=True)):
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{number}.txt").write_text(text)
    shutil.copy("model", "texts/.model")
    assert "in the folder texts" in trained("train texts -o texts/.model", status=2).err
    assert Path("texts/.model").read_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize(("kind", "command"), COMMANDS)
def test_an_output_is_no_more_readable_than_its_data(usual_umask, trained, kind, command):
    for mode in (0o644, 0o640, 0o600):  # each also replaces a file that was more open
        for name in ("train.csv", "test.csv"):
            Path(name).chmod(mode)
        trained(command, "output")
        assert mode_of("output") == mode


def test_a_private_folder_or_model_counts_too(usual_umask, cli):
    Path("vault").mkdir(mode=0o700)
    shutil.copy("train.csv", "vault")
    cli("train vault/train.csv --label label -o model --report page.html")
    cli("predict model test.csv -o out.csv")
    assert [mode_of(name) for name in ("model", "page.html", "out.csv")] == [0o600] * 3


@pytest.mark.parametrize("flags", ["", "--class-weight balanced --weight amount", "--max-size 20kB", "--memory 9GB"])
def test_a_word_of_two_rows_is_in_neither_the_model_nor_its_features(cli, flags):
    table = ticket_table()
    table.loc[:1, "text"] += f" {SECRET}"
    table.to_csv("train.csv", index=False)
    cli(f"train train.csv --label label -o model {flags}")
    with zipfile.ZipFile("model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    names = mc.load("model").features_.get_feature_names_out()
    assert b"zebr" not in content
    assert not any("zebr" in name for name in names)
    assert "text: card" in names
    assert len(set(names)) == len(names)


def test_rare_ngrams_still_count_once_saved_or_pickled(tmp_path):
    texts = ["lost card", "lost pin", f"lost {SECRET}"]
    features = mc.TextFeatures(char_ngrams=None).fit(texts)
    mc.save(features, tmp_path / "features")
    assert SECRET in features.get_feature_names_out()
    assert SECRET.encode() not in pickle.dumps(features)
    for copy in (mc.load(tmp_path / "features"), pickle.loads(pickle.dumps(features))):
        assert (copy.transform(texts) != features.transform(texts)).nnz == 0
        assert [name for name in copy.get_feature_names_out() if not name.startswith("rare")] == ["lost"]


@pytest.mark.parametrize(("family", "holds_rows"), [("kernel-svm", True), ("neighbors", True), ("logistic", False)])
def test_train_says_when_the_model_holds_training_rows(cli, family, holds_rows):
    np.savetxt("points.csv", np.column_stack(blobs(100, 2)), "%g", ",", header="a,b,label", comments="")
    said = cli(f"train points.csv --label label -o model --estimator {family}").err
    assert ("holds training rows" in said) == holds_rows


def test_a_label_that_a_spreadsheet_would_run_stays_text(cli):
    labels = {"card": '=HYPERLINK("x")', "pin": "+A1", "refund": "-1"}
    ticket_table().replace({"label": labels}).to_csv("train.csv", index=False)
    cli("train train.csv --label label -o model")
    for flag, expected in (("", {'\'=HYPERLINK("x")', "'+A1", "-1"}), ("--raw-cells", set(labels.values()))):
        rows = cli(f"predict model test.csv --top 2 {flag}").rows
        assert {row["prediction"] for row in rows} == expected
        assert {row["prediction_2"] for row in rows} <= expected
