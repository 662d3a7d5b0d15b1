import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manyclass.features.tabular.encoders import Number
from manyclass.io.readers.request import ReadHints
from manyclass.io.readers.streams import zstd
from manyclass.io.source import Source
from manyclass.io.tables import read_batches
from manyclass.utils import limits
from manyclass.utils.errors import DataWarning
from tests.io import reading

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")

CLEAN = 'text,label\n"crème, ""fraîche""\nhere",01\n5" disk,NA\n,1.10\n'
CELLS = {"text": ['crème, "fraîche"\nhere', '5" disk', ""], "label": ["01", "NA", "1.10"]}


def cells_of(tmp_path, *arguments, **options):
    return reading.cells_of(tmp_path / "data", *arguments, **options)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", data)
    return buffer.getvalue()


def written(method):
    getattr(pl.DataFrame(CELLS), method)(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet():
    return written("write_parquet")


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"crème{mark}", "crème,")


VARIANTS = {
    "clean": CLEAN,
    **{f"separator {mark!r}": separated(mark) for mark in "\t;|"},
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma, zstd)},
    "zip": zipped(CLEAN),
    "parquet": parquet(),
    "gzipped parquet": gzip.compress(parquet()),
    "arrow": written("write_ipc"),
    "arrow stream": written("write_ipc_stream"),
    "json": written("write_json"),
    "json lines": written("write_ndjson"),
    "json lines in utf-16": written("write_ndjson").decode().encode("utf-16"),
    "workbook": written("write_excel"),
    "zipped workbook": zipped(written("write_excel")),
    "padded details above": "Export,\n,\n" + CLEAN,
    "joined end to end": CLEAN.replace(",1.10", "text,label\n,1.10"),
    "no last newline": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n").replace("\r\nhere", "\nhere"),
    "cr": CLEAN.replace("\n", "\r").replace("\rhere", "\nhere"),
    "title": "Tickets, March\n\n" + CLEAN,
    "excel hint": "sep=;\n" + separated(";"),
    "empty rows": "\n" + CLEAN.replace("01\n", "01\n\n,\n") + "\n\n",
    "spaces after commas": CLEAN.replace("text,", "text, ").replace(",NA", ", NA"),
    "trailing separators": CLEAN.replace("NA\n", "NA,,\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_files_cells(tmp_path, variant):
    assert cells_of(tmp_path, VARIANTS[variant]) == CELLS


def test_quotation_marks_in_an_unquoted_tsv_are_text(tmp_path):
    texts = ['"never closed', "plain", '"Hi" he said', '"opens here', 'and closes here"', "last"]
    content = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert cells_of(tmp_path, content)["text"] == texts


def test_a_lone_quotation_mark_in_a_long_tsv_is_not_the_start_of_a_long_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHARACTERS", limits.CHARACTERS._replace(maximum=50))
    assert cells_of(tmp_path, 'label\ttext\na\t"open\n' + "b\tplain\n" * 20)["text"] == ['"open', *["plain"] * 20]


def test_one_column_keeps_its_commas_and_empty_rows(tmp_path):
    assert cells_of(tmp_path, 'text\nhi, there\n\n""\nbye\n\n', ["text"]) == {"text": ["hi, there", "", "", "bye"]}


def test_a_stray_null_byte_does_not_make_a_file_binary(tmp_path):
    assert cells_of(tmp_path, "text,label\na\0b,x\n") == {"text": ["a\0b"], "label": ["x"]}


def test_lines_are_taken_whole(tmp_path):
    assert cells_of(tmp_path, 'a,"b\r\n\r\nc', format="lines") == {"text": ['a,"b', "", "c"]}


@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("names", [["1", "2"], ["Mazda RX4", "Fiat 128"]])
def test_the_row_names_of_r_are_a_column_without_a_name(tmp_path, separator, names):
    rows = [['"x"', '"label"'], [f'"{names[0]}"', "0.5", r'"a \"b\", c"'], [f'"{names[1]}"', "NA", '"d"']]
    cells = cells_of(tmp_path, "".join(separator.join(row) + "\n" for row in rows))
    assert cells == {"unnamed 1": names, "x": ["0.5", "NA"], "label": ['a "b", c', "d"]}


def test_a_stray_separator_in_every_row_is_not_taken_for_row_names(tmp_path):
    with pytest.raises(ValueError, match="line 2: 3 cells"):
        cells_of(tmp_path, "text,label\nhello, there,a\nbye, now,b\n")


ESCAPED = st.text(st.sampled_from('ab ,"'), max_size=8).map(lambda cell: f"x{cell}")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ESCAPED, min_size=1, max_size=6), st.sampled_from([0, 300]))
def test_quotation_marks_that_spark_escapes_are_read_back(tmp_path, texts, n_plain):
    cells = ['"' + text.replace('"', '\\"') + '"' for text in texts]
    content = "text,label\n" + "plain,b\n" * n_plain + "".join(f"{cell},a\n" for cell in cells)
    assert cells_of(tmp_path, content)["text"] == ["plain"] * n_plain + texts


def test_backslashes_in_standard_csv_stay(tmp_path):
    texts = ["C:\\a, b\\", r'{"a": "x\"y"}', "\\\\server,\nshare\\"]
    csv.writer(text := io.StringIO()).writerows([("text", "label"), *((own, "a") for own in texts)])
    assert cells_of(tmp_path, text.getvalue())["text"] == texts


def test_repeated_names_are_numbered_as_pandas_does(tmp_path):
    content = "a,a,a.1,a,label\n1,2,3,4,x\n"
    assert list(cells_of(tmp_path, content)) == list(pd.read_csv(io.StringIO(content)))


@pytest.mark.parametrize(
    "content", ["5,3.5,a\n4,,b\n", "5;3.5;a;\n4;;b;\n", "\n5\t3.5\ta\n\n4\t\tb", '  5  3.5 a\n  4 "" b \n']
)
def test_numbers_above_numbers_are_no_header(tmp_path, content):
    assert cells_of(tmp_path, content, []) == {"column 1": ["5", "4"], "column 2": ["3.5", ""], "column 3": ["a", "b"]}


@pytest.mark.parametrize(
    ("content", "expected", "has_header", "names"),
    [
        ("a,b\n1,2\n", [], None, ["a", "b"]),
        ("0,1,2,3\n5,1,2,2\n", [], None, ["0", "1", "2", "3"]),
        ("400,402,label\n5,1,2\n", ["label"], None, ["400", "402", "label"]),
        ("400,402\n5,1\n", [], True, ["400", "402"]),
        ("spam,buy now\nspam,free\n", [], None, ["column 1", "column 2"]),
        ("a,b\n1,2\n", [], False, ["column 1", "column 2"]),
        ("Label,label\nRows,2\n\nw,x,y,z,label\n1,2,3,4,a\n", ["label"], None, ["w", "x", "y", "z", "label"]),
        ("Target,label,,,\nw,x,y,z,label\n1,2,3,4,a\n", ["label"], None, ["w", "x", "y", "z", "label"]),
    ],
)
def test_the_header_is_found_or_told(tmp_path, content, expected, has_header, names):
    assert list(cells_of(tmp_path, content, expected, has_header=has_header)) == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,label\n1,a\nn,label\n2,b\n", "1 repeat of the header"),
        ("first,a\nn,label\n2,b\n", "1 row above the header"),
        ("n;label\n1,234;a\n", "--decimal"),
    ],
)
def test_what_may_be_misread_is_pointed_out(tmp_path, content, message):
    with pytest.warns(DataWarning, match=message):
        cells_of(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "decimal_comma", "values"),
    [
        ("n;m;label\n1,234;0,5;a\n2;1;b", None, [1.234, 2]),
        ("n;m;label\n1.234;0,5;a\n2;1;b", None, [1234, 2]),
        ("n;m;label\n1,234;0.5;a\n2;1;b", None, [1234, 2]),
        ("n;m;label\n1.234;0.5;a\n2;1;b", None, [1.234, 2]),
        ("n;label\n1,234;a\n2;b", None, [1.234, 2]),
        ("n;label\n1,234;a\n2;b", False, [1234, 2]),
        ('n,label\n"1,234",a\n2,b', None, [1234, 2]),
        ('n,label\n"1,234",a\n2,b', True, [1.234, 2]),
        ('n,label\n1.234,"1,2"\n2,3', None, [1.234, 2]),
        ("n;label\n12,5-;a\n3,5 EUR;b\nCHF 4;a\nR$ 1.000,5;b", None, [-12.5, 3.5, 4, 1000.5]),
    ],
)
def test_a_doubtful_number_follows_the_rest_of_its_file(tmp_path, content, decimal_comma, values):
    column = reading.table_of(tmp_path / "data", content, decimal_comma=decimal_comma).columns[0]
    assert Number("n").values(column, learn=True).tolist() == values


def test_a_wide_table_comes_in_few_batches(tmp_path):
    cells = np.random.default_rng(0).integers(0, 9, (1100, 600))
    np.savetxt(tmp_path / "data", cells, "%d", ",")
    tables = [table for _, table in read_batches(Source([str(tmp_path / "data")]), ReadHints())]
    assert len(tables) == 2
    assert np.array_equal(np.vstack([np.array([c.plain_numbers for c in t.columns]).T for t in tables]), cells)


CELL = st.text(st.sampled_from('ab é;,|\t"\n'), max_size=8).map(lambda cell: f"x{cell}")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_writes_is_read_back(tmp_path, rows, mark):
    csv.writer(text := io.StringIO(), delimiter=mark).writerows([("a", "label", "c"), *rows])
    assert list(zip(*cells_of(tmp_path, text.getvalue()).values(), strict=True)) == rows


def test_batches_cover_every_row_once_and_number_them(tmp_path):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress(("n,text\n" + "".join(f'{n},"é\n{"я" * 200}"\n' for n in range(1, 9001))).encode()))
    batches = [batch.columns[0] for _, batch in read_batches(Source([str(path)]), ReadHints(["n"]), max_rows=1000)]
    assert max(map(len, batches)) == 1000
    assert [n for column in batches for n in column.row_numbers] == list(range(1, 9001))
    assert all(column.strings() == list(map(str, column.row_numbers)) for column in batches)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("text,label\n", "no rows"),
        ('text,label\n"a\nb",x\nc,y\nc,y\nc,d,y\n', "line 6: 3 cells, but the header has 2"),
        ('text,label\na,x\n"b,y\nc,z\n', "line 3: a quotation mark is never closed"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short or damaged"),
        (bz2.compress(CLEAN.encode())[:-9], "cut short or damaged"),
        (bz2.compress(CLEAN.encode())[:20] + bytes(99), "cut short or damaged"),
        (zstd.compress(CLEAN.encode())[:-9], "cut short or damaged"),
        (parquet()[:-20], "not a whole Parquet file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor of a known format"),
        ("<html><table><tr><td>label", "a web page or XML"),
        (b"text,label\n" + b"a,b\n" * 600_000 + b"\xe9,b\n", "not utf-8 text throughout.*0xe9.*--encoding"),
        ("text,label\na,b\n".encode("utf-16-le"), "neither text nor of a known format"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        cells_of(tmp_path, content)
