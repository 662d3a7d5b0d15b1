"""Sets of texts. Archives are read in memory, so no name in one ever becomes a path."""

import io
import json
import re
import tarfile
from zipfile import ZipFile

import numpy as np
import pandas as pd

from public_data.files import Files

_POST = re.compile(r"/20news-bydate-(train|test)/([^/]+)/(\d+)$")
_SUBJECT = re.compile(r"^Subject:(.*)", re.MULTILINE)
_ADDRESS = re.compile(r"[\w.+%!#$'=/-]+@[\w-]+(?:\.[\w-]+)*")


def banking77(train: bytes, test: bytes) -> Files:
    def table(content: bytes) -> pd.DataFrame:
        rows = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
        return pd.DataFrame({"label": rows.category, "text": rows.text})

    return {"train.csv.gz": table(train), "test.csv.gz": table(test)}


def clinc150(data: bytes, domains: bytes) -> Files:
    parts = json.loads(data)
    domain_of = {label: domain for domain, labels in json.loads(domains).items() for label in labels} | {"oos": "oos"}
    return {
        f"{part}.csv.gz": pd.DataFrame(
            [(label, domain_of[label], text) for text, label in parts[part]], columns=["label", "domain", "text"]
        )
        for part in ("train", "val", "test", "oos_train", "oos_val", "oos_test")
    }


def trec(corpus: bytes) -> Files:
    def table(part: str) -> pd.DataFrame:
        lines = ZipFile(io.BytesIO(corpus)).read(f"qc/{part}.txt").splitlines()
        rows = [line.decode("latin-1").split(" ", 1) for line in lines]
        return pd.DataFrame(
            [(label, label.partition(":")[0], text) for label, text in rows], columns=["label", "coarse", "text"]
        )

    return {f"{part}.csv.gz": table(part) for part in ("train", "test")}


def reuters(corpus: bytes) -> Files:
    archive = ZipFile(io.BytesIO(corpus))
    stories = [line.split() for line in archive.read("reuters/cats.txt").decode().splitlines()]

    def table(folder: str) -> pd.DataFrame:
        rows = [
            ("|".join(sorted(set(topics))), archive.read(f"reuters/{name}").decode("latin-1").strip())
            for name, *topics in stories
            if name.startswith(folder)
        ]
        return pd.DataFrame(rows, columns=["label", "text"])

    return {"train.csv.gz": table("training/"), "test.csv.gz": table("test/")}


def news20(repository: bytes) -> Files:
    with tarfile.open(fileobj=io.BytesIO(repository)) as archive:
        posts = sorted(
            (found[1], found[2], int(found[3]), archive.extractfile(member).read().decode("latin-1"))
            for member in archive
            if member.isfile() and (found := _POST.search(member.name))
        )

    def table(part: str) -> pd.DataFrame:
        rows = [(group, _subject_and_body(post)) for own, group, _, post in posts if own == part]
        return pd.DataFrame(rows, columns=["label", "text"]).iloc[np.random.RandomState(0).permutation(len(rows))]

    return {f"{part}.csv.gz": table(part) for part in ("train", "test")}


def _subject_and_body(post: str) -> str:
    """The other headers, and addresses, name the author, whom a model would learn in place of the topic."""
    headers, _, body = re.sub(r"\r\n?", "\n", post).partition("\n\n")
    subject = _SUBJECT.search(headers)
    return _ADDRESS.sub("<email>", "\n\n".join([subject[1].strip() if subject else "", body.strip("\n")]))
