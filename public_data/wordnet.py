"""WordNet's nouns, each labelled by its first hypernym. The manual page wndb(5) describes `data.noun`."""

import io
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd

from public_data.files import Files
from public_data.splits import stratified


class _Noun(NamedTuple):
    offset: str
    words: list[str]
    hypernym: str | None
    gloss: str

    @property
    def name(self) -> str:
        return f"{self.words[0]}.{self.offset}"


def _noun(line: str) -> _Noun:
    head, _, gloss = line.partition(" | ")
    offset, _, _, count, *rest = head.split()
    n_words = int(count, 16)
    words, pointers = rest[: 2 * n_words : 2], rest[2 * n_words + 1 :]
    hypernyms = (target for kind, target in zip(pointers[::4], pointers[1::4], strict=True) if kind in ("@", "@i"))
    return _Noun(offset, [word.replace("_", " ") for word in words], next(hypernyms, None), gloss.strip())


def wordnet(corpus: bytes) -> Files:
    archive = ZipFile(io.BytesIO(corpus))
    lines = archive.read("wordnet/data.noun").decode().splitlines()
    nouns = [_noun(line) for line in lines if not line.startswith(" ")]  # the licence is indented
    names = {noun.offset: noun.name for noun in nouns}
    parents = {noun.name: names[noun.hypernym] for noun in nouns if noun.hypernym}
    rows = [(parents[noun.name], f"{', '.join(noun.words)}: {noun.gloss}") for noun in nouns if noun.hypernym]
    parts = stratified(pd.DataFrame(rows, columns=["label", "text"]), test_share=0.2)
    taxonomy = _taxonomy(set(parts["train.csv.gz"].label), parents)
    return {**parts, "taxonomy.csv.gz": taxonomy, "LICENSE": archive.read("wordnet/LICENSE")}


def _taxonomy(classes: set[str], parents: dict[str, str]) -> pd.DataFrame:
    """The links from each class up to the root."""
    links = {}
    for node in classes:
        while node in parents and node not in links:
            links[node] = parents[node]
            node = parents[node]
    return pd.DataFrame(sorted(links.items()), columns=["child", "parent"])
