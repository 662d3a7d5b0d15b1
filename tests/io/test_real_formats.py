"""Files as they were found, against readers that are not ours."""

import json
from xml.etree import ElementTree

import arff
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file

from manyclass.cli.main import run
from manyclass.io.labelled import Roles, read_labelled
from manyclass.io.labels import Label
from manyclass.io.source import Source
from tests.support import skip_without_data

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")]


@pytest.fixture(autouse=True)
def _only_with_the_files(real_data):
    if not (real_data / "formats").is_dir():
        skip_without_data("MANYCLASS_DATA has no folder `formats`, which `make data` does not fetch")


def by_scikit_learn(path, _):
    X, y = load_svmlight_file(path, multilabel=True, zero_based=False)
    features = pd.DataFrame(X.toarray(), columns=[f"feature #{n + 1}" for n in range(X.shape[1])])
    return features, [{f"{label:g}" for label in row} for row in y]


def by_words(path, _):
    lines = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
    texts = [" ".join(word for word in line if not word.startswith("__label__")) for line in lines]
    return pd.DataFrame({"text": texts}), [
        {word[9:] for word in line if word.startswith("__label__")} for line in lines
    ]


def by_liac(path, _):
    content = arff.loads(path.read_text(encoding="utf-8"))
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    if path.with_suffix(".xml").exists():
        labels = [node.get("name") for node in ElementTree.parse(path.with_suffix(".xml")).getroot()]
    elif "-C 6" in content["relation"]:
        labels = list(table.columns[:6])
    else:
        return table.iloc[:, :-1], [{label} for label in table.iloc[:, -1]]
    return table.drop(columns=labels), [set(row.index[row == "1"]) for _, row in table[labels].iterrows()]


def by_pandas(path, label):
    if path.suffix == ".xlsx":
        table = next(
            sheet for sheet in pd.read_excel(path, sheet_name=None, engine="openpyxl").values() if label in sheet
        )
    else:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False)
    return table.drop(columns=label), [{cell} - {""} for cell in table[label]]


FILES = {
    **dict.fromkeys(["dna.scale", "dna.scale.t", "pendigits.t", "yeast_test.svm"], (by_scikit_learn, None)),
    **dict.fromkeys(["cooking.train", "cooking.valid"], (by_words, None)),
    **{
        f"{name}.arff": (by_liac, None)
        for name in ("emotions", "medical", "Music", "glass", "soybean", "ReutersCorn-test")
    },
    **dict.fromkeys(["Date_Fruit_Datasets.xlsx", "BreastTissue.xlsx"], (by_pandas, "Class")),
    "winequality-red.csv": (by_pandas, "quality"),
    "penguins_raw.csv": (by_pandas, "Species"),
    "titanic.csv": (by_pandas, "Embarked"),
}


def test_no_file_is_left_out(real_data):
    assert {path.name for path in (real_data / "formats").iterdir() if path.suffix != ".xml"} == set(FILES)


@pytest.mark.parametrize("name", FILES)
def test_every_cell_and_label_agrees_with_another_reader(real_data, name):
    (reader, label), path = FILES[name], real_data / "formats" / name
    (theirs, sets), ours = (
        reader(path, label),
        read_labelled(Source([str(path)]), Label([label] * bool(label)), Roles()),
    )
    kept = [row for row, own in enumerate(sets) if own or ours.label.are_sets]
    assert ours.unlabelled == len(sets) - len(kept)
    assert [set(cell.split("|")) - {""} for cell in ours.labels.strings()] == [sets[row] for row in kept]
    columns = ours.features.columns
    columns = columns[0].columns_at(np.arange(theirs.shape[1])) if columns[0].kind == "sparse" else columns
    assert [column.name for column in columns] == list(theirs.columns)
    for column in columns:
        cells = theirs[column.name].iloc[kept]
        if column.kind in "if":
            assert_allclose(column.cells, cells.astype(float), rtol=1e-15)
        else:
            assert [cell.split() for cell in column.strings()] == [cell.split() for cell in cells.fillna("")]


@pytest.mark.parametrize("name", [name for name in FILES if name != "cooking.train"])
def test_each_trains_and_predicts_with_at_most_a_label(real_data, name, tmp_path):
    (reader, label), path, model = FILES[name], real_data / "formats" / name, str(tmp_path / "model")
    assert run(["train", str(path), "-o", model, *(["--label", label] if label else [])]) == 0
    assert run(["predict", model, str(path), "-o", str(tmp_path / "out.jsonl")]) == 0
    given = [
        set(str(json.loads(line)["prediction"]).split("|"))
        for line in (tmp_path / "out.jsonl").read_text().splitlines()
    ]
    assert np.mean([bool(own & true) for own, true in zip(given, reader(path, label)[1], strict=True)]) > 0.6
