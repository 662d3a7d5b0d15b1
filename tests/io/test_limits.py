import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import manyclass as mc
from manyclass.io.labelled import Roles, read_labelled
from manyclass.io.labels import Label
from manyclass.io.readers import request
from manyclass.io.readers.json import rows
from manyclass.io.source import Source
from manyclass.utils import limits
from tests.support import blobs

MOST = 40


def text(content):
    return lambda path, n: path.write_text(content(n))


def wide(n):
    return pl.DataFrame(np.ones((2, n - 1))).with_columns(label=pl.Series(["a", "b"]))


def long(n):
    return pl.DataFrame({"text": ["x" * n], "label": "a"})


def in_folder(path, n):
    (path / "a").mkdir(parents=True, exist_ok=True)
    (path / "a" / "1.txt").write_text("x" * n)


def far_cell(path, n):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "label"])
        sheet.write_row((n - 1) // 2, 0, [1, "a"])


def attributes(n):
    return (
        "@relation r\n" + "".join(f"@attribute a{at} real\n" for at in range(n - 1)) + "@attribute label {a}\n@data\n"
    )


CASES = [
    ("CLASSES", "a.csv", text(lambda n: "x,label\n" + "".join(f"1,{at}\n" for at in range(n)))),
    ("CLASSES", "a.svm", text(lambda n: ",".join(map(str, range(n))) + " 1:1\n")),
    ("COLUMNS", "a.csv", lambda path, n: wide(n).write_csv(path)),
    ("COLUMNS", "a.xlsx", lambda path, n: wide(n).write_excel(path)),
    ("COLUMNS", "a.jsonl", lambda path, n: wide(n).write_ndjson(path)),
    ("COLUMNS", "a.parquet", lambda path, n: wide(n).write_parquet(path)),
    ("COLUMNS", "a.npz", lambda path, n: np.savez(path, X=np.ones((2, n)), label=[0, 1])),
    ("COLUMNS", "a.json", text(lambda n: json.dumps([{"v": [0.5] * n, "label": "a"}]))),
    ("COLUMNS", "a.arff", text(lambda n: attributes(n) + "1," * (n - 1) + "a\n")),
    ("ARFF_ATTRIBUTES", "a.arff", text(lambda n: attributes(n) + "{0 1}\n")),
    ("CHARACTERS", "a.csv", text(lambda n: f"text,label\n{'x' * (n - 2)},a\n")),
    ("CHARACTERS", "a.csv", text(lambda n: 'text,label\n"' + "\n" * n + '",a\n')),
    ("CHARACTERS", "a.txt", text(lambda n: "__label__a ".ljust(n, "x") + "\n")),
    ("CHARACTERS", "a.svm", text(lambda n: "1 1:0.".ljust(n, "1") + "\n")),
    ("CHARACTERS", "a.jsonl", lambda path, n: long(n).write_ndjson(path)),
    ("CHARACTERS", "a.parquet", lambda path, n: long(n).write_parquet(path)),
    ("CHARACTERS", "a.arrow", lambda path, n: long(n).select("label", mail=pl.struct("text")).write_ipc(path)),
    ("CHARACTERS", "folder", in_folder),
    ("JSON_DEPTH", "a.json", text(lambda n: '[{"label": "a", "x": ' + "[" * (n - 1) + "]" * (n - 1) + "}]")),
    ("JSON_DOCUMENT", "a.json", text(lambda n: '{"label": "a", "x": 1'.ljust(n + (n > MOST) * 9 - 1) + "}")),
    ("SHEET_CELLS", "a.xlsx", far_cell),
]


def lowered(monkeypatch, name, most):
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(maximum=most))


@pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")
@pytest.mark.parametrize(("limit", "name", "write"), CASES, ids=[f"{limit}-{name}" for limit, name, _ in CASES])
def test_a_file_at_a_limit_is_read_and_one_past_it_is_refused(tmp_path, monkeypatch, limit, name, write):
    lowered(monkeypatch, limit, MOST)
    monkeypatch.setattr(request, "_BLOCK_CHARACTERS", 16)
    monkeypatch.setattr(rows, "_BLOCK", 2**20 if limit == "CHARACTERS" else 16)
    source = Source([str(path := tmp_path / name)])
    write(path, MOST)
    assert len(read_labelled(source, Label(["label"]), Roles()).labels)
    write(path, MOST + 1)
    with pytest.raises(ValueError, match=f"past the limit of {MOST} "):
        read_labelled(source, Label(["label"]), Roles())


def test_records_that_each_have_keys_of_their_own_are_refused(tmp_path):
    (path := tmp_path / "a.jsonl").write_text("".join(f'{{"label": "a", "word {n}": 1}}\n' for n in range(5000)))
    with pytest.raises(ValueError, match="absent keys"):
        read_labelled(Source([str(path)]), Label(["label"]), Roles())


@pytest.mark.parametrize("limit", ["MODEL_BYTES", "MODEL_INDEX_BYTES", "MODEL_PARTS"])
def test_a_model_past_a_limit_is_neither_loaded_nor_saved(tmp_path, monkeypatch, limit):
    mc.save(model := mc.LinearSVM().fit(*blobs()), tmp_path / "model")
    lowered(monkeypatch, limit, 2)
    for attempt in (lambda: mc.load(tmp_path / "model"), lambda: mc.save(model, tmp_path / "other")):
        with pytest.raises(ValueError, match="past the limit of 2 "):
            attempt()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_small_model_file_that_would_unpack_beyond_the_memory_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "model", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"manyclass sha256 " + b"0" * 64
        archive.writestr("model.json", "{}")
        archive.writestr("0.npy", bytes(10**7))
    path.write_bytes((content := path.read_bytes()[:-64]) + hashlib.sha256(content).hexdigest().encode())
    monkeypatch.setattr("manyclass.utils.memory.machine_memory", lambda: 10**6)
    with pytest.raises(ValueError, match="larger machine"):
        mc.load(path)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    stated = {
        name: f"{limit.maximum:,}" in manual for name, limit in vars(limits).items() if isinstance(limit, limits.Limit)
    }
    assert [name for name, is_stated in stated.items() if not is_stated] == []
