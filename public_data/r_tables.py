"""Sets from the data frames of R packages."""

import io

import pandas as pd
import rdata

from public_data.files import Files


def _frame(content: bytes, label: str | None = None) -> pd.DataFrame:
    """The file's one data frame, with the label first."""
    (frame,) = rdata.read_rda(io.BytesIO(content), default_encoding="ascii").values()
    if label:
        frame.insert(0, "label", frame.pop(label))
    return frame


def phoneme(content: bytes) -> Files:
    rows = _frame(content, "g")
    return {f"{part}.csv.xz": rows[rows.speaker.str.startswith(part)] for part in ("train", "test")}


def vowel(train: bytes, test: bytes) -> Files:
    return {
        name: _frame(content, "y").astype({"label": int})
        for name, content in (("train.csv.gz", train), ("test.csv.gz", test))
    }


def prostate(content: bytes) -> Files:
    return {"all.csv.gz": _frame(content).astype(dict.fromkeys(["age", "svi", "gleason", "pgg45"], int))}


def letter(content: bytes) -> Files:
    """The first four fifths train, as the set's authors did."""
    rows = _frame(content, "lettr")
    rows, n_training = rows.astype(dict.fromkeys(rows.columns[1:], int)), len(rows) * 4 // 5
    return {"train.csv.gz": rows.iloc[:n_training], "test.csv.gz": rows.iloc[n_training:]}
