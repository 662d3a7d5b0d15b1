import gzip

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from manyclass.core.validation import as_scipy
from manyclass.io.readers import request
from tests.io.reading import cells_of, table_of

CLEAN = "+1 1:0.5 3:-2\n2 2:1e2\n-1\n"
CELLS = {"label": ["+1", "2", "-1"], "qid": [""] * 3, "features": [[0, 0.5, 0, -2], [0, 0, 100, 0], [0] * 4]}
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs and spaces": CLEAN.replace(" ", " \t").replace("\n", " \n"),
    "no last newline": CLEAN.rstrip(),
    "comments": "# made by a program\n" + CLEAN.replace("-2\n", "-2 # 9:9\n").replace("e2\n", "e2#x\n"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "unsorted": CLEAN.replace("1:0.5 3:-2", "3:-2.0 1:+.5"),
    "sizes first": "3 4 3\n" + CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")},
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_is_known_and_gives_the_clean_files_cells(tmp_path, variant):
    assert cells_of(tmp_path / "data.txt", VARIANTS[variant], []) == CELLS


def test_labels_may_be_several_none_or_words(tmp_path):
    cells = cells_of(tmp_path / "data", "1,2 qid:7 1:1\n3, 4 1:1\n 1:1\n1:1\nLOC:city 1:1\nC# qid:8 0:1\n", [])
    assert (cells["label"], cells["qid"]) == (["1,2", "3,4", "", "", "LOC:city", "C#"], ["7", "", "", "", "", "8"])


def test_the_largest_index_takes_no_room(tmp_path):
    assert table_of(tmp_path / "data", "1 7:1 4294967295:2\n").sparse.used.tolist() == [7, 2**32 - 1]


NUMBER = st.floats(-1e29, 1e29, allow_subnormal=False).filter(lambda value: value == 0 or abs(value) > 1e-200)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(NUMBER, min_size=1, max_size=20), st.sampled_from(["%r", "%g", "%.3f", "%.25e", "%+E", "%.40f"]))
def test_numbers_are_read_as_python_reads_them(tmp_path, values, form):
    words = [form % value for value in values]
    content = "1 " + " ".join(f"{index}:{word}" for index, word in enumerate(words))
    assert_allclose(cells_of(tmp_path / "data", content)["features"][0], list(map(float, words)), rtol=1e-15)


@pytest.mark.parametrize("zero_based", [False, True])
def test_many_blocks_give_what_scikit_learn_wrote_and_reads(tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr(request, "_BLOCK_CHARACTERS", 1000)
    X, path = sp.random(3000, 500, 0.01, "csr", random_state=0), tmp_path / "data"
    X.data = X.data.round(6)
    dump_svmlight_file(
        X, np.arange(3000) % 7, str(path), zero_based=zero_based, query_id=np.arange(3000) // 5, comment="x"
    )
    (theirs, y, qids), table = load_svmlight_file(path, zero_based=True, query_id=True), table_of(path)
    assert (as_scipy(table.sparse.cells) != theirs).nnz == 0
    assert [list(map(int, column.cells)) for column in table.columns[:2]] == [y.tolist(), qids.tolist()]
    with pytest.raises(ValueError, match="line 3005: "):
        table_of(path, path.read_bytes() + b"1 x\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2", '"2" is not a feature'),
        ("1 -1:2", '"-1:2" is not a feature'),
        ("1 a:2", '"a:2" is not a feature'),
        *(
            (f"1 3:{value}", "has no finite number")
            for value in ("", "0,5", "nan", "inf", "1e", ".", "-", "1.2.3", "1:2")
        ),
        ("1 3:1e31", "beyond"),
        ("1 3:1e99999999999999999999", "beyond"),
        ("1 3:1 2:1 3:2", "index 3 occurs twice"),
        ("1 4294967296:1", "limit of 4,294,967,295"),
        (f"1 {10**40}:1", "limit of 4,294,967,295"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, message):
    with pytest.raises(ValueError, match=f"data, line 3.*{message}"):
        table_of(tmp_path / "data", f"1 1:1\n\n{line}\n2 1:1\n")
