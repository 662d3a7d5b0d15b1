"""Files in the formats of the origins."""

import io
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import rdata
from scipy.io import savemat


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    """A member whose content is a string is a link to that path."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def r_file(frame):
    """Words are factors, as in R's older data frames."""
    factors = dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category")
    with tempfile.TemporaryDirectory() as folder:
        rdata.write_rda(path := Path(folder) / "file", {"frame": frame.reset_index(drop=True).astype(factors)})
        return path.read_bytes()


def matlab_file(**variables):
    savemat(buffer := io.BytesIO(), variables, oned_as="column")
    return buffer.getvalue()


def _cells(items):
    cells = np.empty(len(items), object)
    for place, item in enumerate(items):
        cells[place] = item
    return cells


def handwriting(words):
    """Each word is its fold, its letters and their pictures."""
    structures = [
        {"fold": fold, "pixels": _cells(pictures), "word": np.array([ord(letter) - 97.0 for letter in letters])}
        for fold, letters, pictures in words
    ]
    return matlab_file(dataset=_cells(structures))


def arff_file(features, labels, rows, kind="numeric"):
    attributes = [f"@attribute {name} {kind}" for name in features] + [f"@attribute {name} {{0,1}}" for name in labels]
    return "\n".join(["@relation r", *attributes, "@data", *rows, ""]).encode()


def mulan_header(labels):
    nodes = "".join(f'<label name="{label}"></label>' for label in labels)
    return f'<labels xmlns="http://mulan.sourceforge.net/labels">{nodes}</labels>'.encode()
