"""The sets in MANYCLASS_DATA, put back into their origins' formats and fetched again, keep their digests.

That tests the preparation at full size, but not our belief about a format. news20 and wordnet cannot be put back.
"""

import json

import numpy as np
import pandas as pd
import pytest

from public_data.expected import EXPECTED
from public_data.files import read_pictures, summary_of
from tests.public_data.origins import arff_file, handwriting, matlab_file, mulan_header, r_file, zipped
from tests.support import skip_without_data

pytestmark = pytest.mark.slow


def banking77(train, test):
    return [
        part.rename(columns={"label": "category"}).iloc[:, ::-1].to_csv(index=False).encode() for part in (train, test)
    ]


def clinc150(**parts):
    data = {name: part[["text", "label"]].to_numpy().tolist() for name, part in parts.items()}
    domains = {domain: list(set(rows.label)) for domain, rows in parts["train"].groupby("domain")}
    return [json.dumps(content).encode() for content in (data, domains)]


def trec(**parts):
    texts = {name: "\n".join(part.label + " " + part.text) for name, part in parts.items()}
    return [zipped({f"qc/{name}.txt": text.encode("latin-1") for name, text in texts.items()})]


def reuters(train, test):
    parts = {"test": test, "training": train}
    stories = {f"{folder}/{row.Index}": row for folder, part in parts.items() for row in part.itertuples()}
    topics = "\n".join(f"{name} {row.label.replace('|', ' ')}" for name, row in stories.items())
    members = {f"reuters/{name}": row.text.encode("latin-1") for name, row in stories.items()}
    return [zipped({"reuters/cats.txt": topics, **members})]


def scop40(**parts):
    domains = list(parts["all"][::-1].itertuples())
    fasta = "".join(f">{row.domain_id}\n{row.sequence[:80]}\n{row.sequence[80:]}\n" for row in domains)
    return [fasta.encode(), "".join(f"{row.domain_id}\t{row.scop_family}\n" for row in domains).encode()]


def phoneme(train, test):
    rows = pd.concat([train, test])
    return [r_file(rows.iloc[:, 1:].assign(g=rows.label))]


def vowel(train, test):
    return [r_file(part.rename(columns={"label": "y"}).astype(float)) for part in (train, test)]


def prostate(**parts):
    return [r_file(parts["all"])]


def letter(train, test):
    rows = pd.concat([train, test])
    return [r_file(rows.iloc[:, 1:].astype(float).assign(lettr=rows.label))]


def ocr(**parts):
    rows = parts["all"]
    folds, letters, pictures = rows.fold.to_numpy(), rows.label.to_numpy(), rows.iloc[:, 4:].to_numpy(np.uint8)
    words = rows.groupby("word_id").indices.values()
    return [handwriting([(folds[own[0]], letters[own], pictures[own].reshape(-1, 16, 8)) for own in words])]


def isolet1(**parts):
    return [matlab_file(X=parts["all"].iloc[:, 1:].to_numpy(), Y=parts["all"].label.map(ord).to_numpy() - 64)]


def coil20(images):
    X = np.array([pixels.ravel(order="F") for pixels in images.values()]) / 255
    return [matlab_file(X=X, Y=np.array([int(name.split("/")[1][-2:]) for name in images]))]


def yeast(train, test):
    labels = [f"Class{number}" for number in range(1, 15)]

    def line(own, *numbers):
        return ",".join([*map(str, numbers), *(str(int(label in own.split("|"))) for label in labels)])

    parts = [arff_file(part.columns[1:], labels, [line(*row) for row in part.to_numpy()]) for part in (train, test)]
    return [*parts, mulan_header(f"Class{number}" for number in (1, 2, 3, 6, 4, 10, 11, 5, 7, 8, 9, 12, 13, 14))]


def bibtex(train, test):
    words, labels = sorted(set(" ".join(train.text).split())), sorted(set("|".join(train.label).split("|")))
    column = {name: place for place, name in enumerate(words + labels)}

    def line(own, text):
        return "{" + ",".join(f"{column[name]} 1" for name in text.split() + own.split("|")) + "}"

    parts = [arff_file(words, labels, [line(*row) for row in part.to_numpy()], "{0,1}") for part in (train, test)]
    return [*parts, mulan_header(labels)]


REBUILDERS = [banking77, clinc150, trec, reuters, scop40, phoneme, vowel, prostate, letter, ocr, isolet1, coil20]
REBUILDERS += [yeast, bibtex]


def content_of(path):
    if path.name.endswith(".tar.gz"):
        return read_pictures(path)
    return pd.read_csv(path, keep_default_na=False).copy()  # in one block


@pytest.mark.parametrize("rebuild", REBUILDERS)
def test_a_set_comes_back_from_its_origins_format(real_data, mirror, fetch, tmp_path, rebuild):
    name = rebuild.__name__
    if not (real_data / name).is_dir():
        skip_without_data(f"MANYCLASS_DATA lacks {name}")
    parts = {file.partition(".")[0]: content_of(real_data / name / file) for file in EXPECTED[name]}
    mirror.serve(name, *rebuild(**parts))
    assert fetch(name).err == ""
    assert {path.name for path in (tmp_path / "data" / name).iterdir()} == set(EXPECTED[name])


@pytest.mark.parametrize("name", ["news20", "wordnet", "emotions"])
def test_the_other_sets_have_the_digests_on_record(real_data, name):
    if not (real_data / name).is_dir():
        skip_without_data(f"MANYCLASS_DATA lacks {name}")
    tables = {file: expected for file, expected in EXPECTED[name].items() if expected.rows}
    assert {file: summary_of(real_data / name / file) for file in tables} == tables
