import gzip
import io

import numpy as np
import pytest
import scipy.sparse as sp

import manyclass as mc
from tests.io.reading import cells_of, table_of

X = np.array([[1.5, 0], [3, 4]])
COLUMNS = {"column 1": ["1.5", "3"], "column 2": ["0", "4"]}


def saved(*arrays, save=np.savez, **named):
    (np.save if arrays and save is np.savez else save)(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        *((saved(own), COLUMNS) for own in (X, np.asfortranarray(X), X.astype(">f4"), X.astype("f2"), X[:, None])),
        (gzip.compress(saved(X)), COLUMNS),
        (saved(np.array(["a", "é"])), {"text": ["a", "é"]}),
        (saved(np.array([(1, b"a")], [("n", "i4"), ("label", "S1")])), {"n": ["1"], "label": ["a"]}),
        (saved(X=X, y=["a", "b"], save=np.savez_compressed), {"y": ["a", "b"]} | COLUMNS),
        (saved(x_train=X, y_train=[[7], [8]]), {"y": ["7", "8"]} | COLUMNS),
        (saved(X=X, Y=[[1, 1, 0], [0, 0, 1]]), {"Y": [[0, 1], [2]]} | COLUMNS),
        (
            saved(data=X, target=[0, 1], feature_names=["a", "b"]),
            {"target": ["0", "1"], "a": ["1.5", "3"], "b": ["0", "4"]},
        ),
        (saved(v=X, n=[5, 6]), {"v[0]": ["1.5", "3"], "v[1]": ["0", "4"], "n": ["5", "6"]}),
        *(
            (saved(sp.csr_array(X).asformat(kind), save=sp.save_npz), {"features": [[0, 1.5, 0], [0, 3, 4]]})
            for kind in ("csr", "csc", "coo")
        ),
    ],
    ids=lambda value: "",
)
def test_arrays_become_columns(tmp_path, content, cells):
    assert cells_of(tmp_path / "data", content, []) == cells


def test_one_part_is_chosen_like_a_sheet(tmp_path):
    content = saved(x_train=X[:1], y_train=[0], x_test=X, y_test=[1, 2])
    assert cells_of(tmp_path / "data", content, sheet="test") == {"y": ["1", "2"]} | COLUMNS
    with pytest.raises(ValueError, match="--sheet"):
        table_of(tmp_path / "data", content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.array([{}, 1], dtype=object)), "Python objects"),
        (saved(X)[:-1], "not of the size"),
        (saved(X).replace(b"(2, 2), }" + b" " * 12, b"(2, 2000000000000), }"), "not of the size"),
        (saved(X + 1j), "complex128"),
        (saved(X[:0]), "is empty"),
        (saved(X=X, y=[1, 2, 3]), '"y" must have 2 rows'),
        (saved(format="csr", shape=[1, 2], data=[1], indices=[9], indptr=[0, 1]), "not a whole CSR"),
    ],
    ids=lambda value: "",
)
def test_what_is_no_table_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        table_of(tmp_path / "data", content)


@pytest.mark.parametrize(("bits", "kind"), [(np.uint64(0x7FF0000000000020), "f8"), (np.uint32(0x7F800020), "f4")])
def test_a_signalling_nan_is_a_missing_number(bits, kind):
    cells = np.array([[0.0], [1.0], [3.0]], kind)
    cells[:1, 0].view(bits.dtype)[:] = bits
    assert mc.TableFeatures().fit_transform(cells).tolist() == [[0, 1], [-1, 0], [1, 0]]
