import json

import pandas as pd
import pytest

from manyclass.io.readers import request
from manyclass.io.readers.json import rows
from tests.io.reading import cells_of, table_of

RECORDS = [{"text": "é\u2028", "n": 1.5, "label": "01"}, {"text": "b", "n": None, "label": "NA"}]
CELLS = {"text": ["é\u2028", "b"], "n": ["1.5", ""], "label": ["01", "NA"]}
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
VARIANTS = {
    "lines": LINES,
    "lines with gaps": "\n \n" + LINES.replace("\n", "\r\n\r\n"),
    "lines with commas": LINES.replace("\n", ",\n"),
    "a key left out": LINES.replace('"n": null, ', ""),
    "indented": json.dumps(RECORDS, indent=2),
    "indented, one after another": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "wrapped": json.dumps({"version": 1, "tags": [{"id": 1}], "data": RECORDS}),
    "wrapped twice": json.dumps({"result": {"count": 2, "items": RECORDS}}),
    "lists of columns": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "lists of rows": json.dumps([list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]),
    **{f"pandas {way}": pd.DataFrame(RECORDS).to_json(orient=way) for way in ("columns", "index", "split", "records")},
    "pandas table": pd.DataFrame(RECORDS).to_json(orient="table", index=False),
}


@pytest.mark.parametrize("name", ["data", "data.json", "data.jsonl"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_layout_gives_the_same_cells_whatever_the_name(tmp_path, variant, name):
    assert cells_of(tmp_path / name, VARIANTS[variant]) == CELLS


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_value_may_straddle_any_two_blocks(tmp_path, monkeypatch, variant):
    for size in (2, 3, 7, 30):
        monkeypatch.setattr(rows, "_BLOCK", size)
        assert cells_of(tmp_path / "data", VARIANTS[variant]) == CELLS


def test_records_within_records_become_columns_and_lists_stay_lists(tmp_path):
    content = '{"user": {"name": "x", "home": {"zip": "01"}}, "label": ["a", "b"], "id": 12345678901234567891}'
    cells = {"user.name": ["x"], "user.home.zip": ["01"], "label": [["a", "b"]], "id": ["12345678901234567891"]}
    assert cells_of(tmp_path / "data", content) == cells


def test_a_list_of_texts_is_one_column_and_half_an_emoji_does_no_harm(tmp_path):
    assert cells_of(tmp_path / "data", '["a", null, "b\\ud83d"]') == {"text": ["a", "", "b?"]}


def test_keys_and_types_may_change_between_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(request, "BATCH_ROWS", 1)
    content = '{"label": 1, "n": 1}\n{"label": "x", "n": 2.5, "late": true}\n{"label": 3, "n": 3, "wanted": "w"}\n'
    cells = {"label": ["1", "x", "3"], "n": ["1", "2.5", "3"], "late": ["", "True", ""], "wanted": ["", "", "w"]}
    assert cells_of(tmp_path / "data", content, ["label", "wanted"]) == cells
    with pytest.raises(ValueError, match='no record with the key "absent"'):
        table_of(tmp_path / "data", content, ["label", "absent"])


def test_one_of_several_lists_is_chosen_like_a_sheet(tmp_path):
    content = json.dumps({"train": RECORDS[:1] * 2, "test": RECORDS})
    assert cells_of(tmp_path / "data", content, sheet="test") == CELLS
    with pytest.raises(ValueError, match=r'under "train", "test". Choose one with --sheet'):
        table_of(tmp_path / "data", content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + '{"text": "cut', "line 3: this is not JSON"),
        (LINES + "7\n", 'line 3: "7" is no row'),
        ('[\n{"label": 1},\n{"label": 2,}\n]', "line 3: this is not JSON"),
        ('[{"label": 1}, [2]]', "line 1: a list is no row"),
        ('{"label": [1, 2], "n": [1]}', "differ in length"),
        ('{"label": ' + "9" * 5000 + "}", "thousands of digits"),
        ("[]", "no records"),
        ('[{"label": 1},\n{"label": 2}', "line 2: this is not JSON"),
        ('{"label": "a"}\n{"label": "cut\n{"label": "c"}\n', "line 2: this is not JSON"),
        ('{\n"data": [\n{"label": oops}\n]}', "line 3: this is not JSON"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        table_of(tmp_path / "data.json", content)
