"""Any bytes as a data file: the result is a sound table, or a clear error."""

import contextlib
import io
import re
import warnings
from unittest import mock

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import values_of
from manyclass.data.numbers import is_missing_word
from manyclass.features.tabular.column_types import ENCODERS, guess_type
from manyclass.io.labelled import Roles, read_labelled
from manyclass.io.labels import Label
from manyclass.io.readers import request
from manyclass.io.readers.layout.header import SAMPLE_RECORDS
from manyclass.io.readers.request import FastPathOptions, ReadHints
from manyclass.io.source import ReadOptions, Source
from manyclass.io.tables import read_batches
from manyclass.utils.errors import InputError

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?")


def _saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


_ARFF = """% note
@relation 'r: -C 2'
@attribute a {0,1}
@attribute b {1,0}
@attribute 'x y' real
@attribute s string
@attribute d date "yyyy-MM-dd'T'HH:mm"
@attribute c {p, 'q r'}
@data
"""
SEEDS = {
    "csv": [
        b'title\n\ntext,n,day,label\n"a, ""b""\nc",1.5,31/01/2024,x\nd,NA,2024-02-01 10:00,y\n',
        "n;m;label\r\n1.234,5;(3%);é\r\n2-;12 EUR;b\r\n".encode("utf-16"),
        b"1 2.5 a\n3 4 b\n",
        b'"n" "label"\n"1" 4.5 "a \\"b\\""\n"2" NA "c"\n',
        b"n,m,label\nmm,kg,\n1,2,a\nNorth\n3,4,b\n4,6,Total\n\nSource: x, y, z, 1\n",
        b'at,w,date,v,label\n2:03 PM,4 mm,44322.5,"[1, 2.5]",a\n9:00,5 mm,Thu May  6 14:00 EDT 2021,[3 4],b\n',
        "text;label\nbłąd;płatność\n".encode("cp1250"),
        b'label\ttext\na\t"open\nb\tshut"\n',
    ],
    "json": [
        b'{"label": "a", "n": 1, "u": {"v": [1.5, 2]}}\n{"label": ["a", "b"], "n": null, "t": true}\n',
        b'{"data": [{"label": 1, "text": "\\ud83d"}, {"label": 2, "text": "b"}], "meta": {}}',
        b'{"columns": ["n", "label"], "data": [[1, "a"], [2e3, "b"]]}',
        b'{"label": {"0": "a", "1": "b"}, "n": {"0": 1, "1": 2}}',
        b'{"label": ["a", "b"], "n": [1, 2]}',
        b'[\n{"label": "a", "n": "1,5"},\n{"label": "b", "n": 2}\n]',
    ],
    "libsvm": [b"# note\n+1 qid:3 1:0.5 7:-2e-3 # tail\n1,2 0:1 4294967295:.5\n 3:1\n", b"2 3 4\n1, 2 2:1 1:1\nC# 1:2"],
    "fasttext": [b"__label__a some text\n\nmore __label__b\t__label__c \nnone\n", b"__label__a x\n__label__b y"],
    "arff": [
        f"{_ARFF}0,1,2.5,'it\\'s\\u00e9',2024-01-31T10:00,p\n1,?,?,b,?,'q r',{{2}} % note\n".encode(),
        f"{_ARFF}{{0 1, 2 3, 3 'a b'}}\n{{1 0,5 'q r'}}, {{3}}\n0 1 2 a ? p\n".encode(),
        b"@RELATION r\n@ATTRIBUTE x NUMERIC\n@ATTRIBUTE c {a,b}\n@DATA\n{0 2}\n1,b\n",
    ],
    "conll": [
        b"-DOCSTART- O\n\na NN O\n# # B-X\n\nb NN O",
        b"# text = a\n1\ta\ta\tX\t_\t_\t0\tr\t_\t_\n1-2" + b"\t_" * 9,
    ],
    "numpy": [
        _saved(np.save, np.array([(1.5, "a"), (2, "b")], [("n", "f4"), ("label", "U1")])),
        _saved(np.save, np.eye(3)),
        _saved(np.savez, X=np.eye(2), y=[0, 1], feature_names=["a", "b"]),
        _saved(np.savez, **np.load(io.BytesIO(_saved(sp.save_npz, sp.eye_array(2, format="csr")))), y=np.eye(2)),
    ],
}


def read_anything(format, content, path):
    """Whether it gave a table. The length picks among the ways to read it."""
    path.write_bytes(content)
    has_own_label = format in ("libsvm", "fasttext", "arff", "conll") or content.startswith(b"PK")
    label = Label([] if has_own_label else ["label" if b"label" in content.replace(b"\0", b"") else "last"])
    with contextlib.suppress(InputError), warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)
        rows = read_labelled(Source([str(path)], ReadOptions(format if len(content) % 4 else None)), label, Roles())
        assert {len(column) for column in rows.features.columns} == {len(rows.labels)}
        assert len(set(rows.features.names)) == len(rows.features.columns)
        for column in rows.features.columns[:20]:
            if (kind := guess_type(column, True)) in ("number", "boolean", "date", "time", "category", "sparse"):
                block = ENCODERS[kind](column.name).fit_encode(column, np.ones(len(column)))
                assert np.isfinite(values_of(block)).all()
        return True
    return False


def read_both_ways(content, path, numbers=None):
    """What the general parser and the fast path make of these lines, below a first batch of plain ones.

    Only the columns in `numbers` are converted; None is all but the label.
    """
    path.write_bytes(b"a,b,label\n" + b"0.5,2,x\n" * SAMPLE_RECORDS + content)

    def read(fast_path):
        with warnings.catch_warnings(record=True) as heard, mock.patch.object(request, "BATCH_ROWS", SAMPLE_RECORDS):
            warnings.simplefilter("always")
            try:
                tables = [
                    own for _, own in read_batches(Source([str(path)]), ReadHints(["label"], fast_path=fast_path))
                ][1:]
            except InputError as error:
                return str(error)
        columns = [[cell for table in tables for cell in _comparable(table.columns[at])] for at in range(3)]
        return columns, [str(own.message) for own in heard]

    return read(FastPathOptions()), read(FastPathOptions(["label"], batch_bytes=400, numbers=numbers))


def _comparable(column):
    """A number by its value, as Python reads it."""
    cells = column.strings()
    if column.name == "label":
        return cells
    return [
        "" if is_missing_word(cell) else f"{float(cell) + 0:.13g}" if _NUMBER.fullmatch(cell) else cell
        for cell in cells
    ]
