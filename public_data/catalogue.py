"""Each set's origin, pinned to a commit; what prepares it; and whom it is owed to."""

from collections.abc import Callable
from typing import NamedTuple

from public_data import matlab, mulan, proteins, r_tables, texts, wordnet
from public_data.files import Files


class DataSet(NamedTuple):
    """`prepare` takes the content of each source in turn."""

    sources: list[str]
    prepare: Callable[..., Files]
    credit: str
    licence: str = "none stated"


def _github(repository: str, commit: str, folder: str) -> Callable[..., list[str]]:
    return lambda *names: [f"raw.githubusercontent.com/{repository}/{commit}/{folder}/{name}" for name in names]


def _mulan(name: str) -> list[str]:
    sources = _github("tsoumakas/mulan", "43f6389095", f"data/multi-label/{name}")
    return sources(f"{name}-train.arff", f"{name}-test.arff", f"{name}.xml")


_polyai = _github("PolyAI-LDN/task-specific-datasets", "57ec275d8078af65b7731c2a98be812d844a6d6b", "banking_data")
_clinc = _github("clinc/oos-eval", "828f8093932c8fe6ca7936c3d2e52903b1c523de", "data")
_nltk = _github("nltk/nltk_data", "444941def3726b7d12605b5cfdbf2f906af152a9", "packages/corpora")
_mlbench = _github("cran/mlbench", "39868838a9c87b568286fa1bbf557aaafc0d77fa", "data")
_elements = _github("cran/ElemStatLearn", "253e54016d", "data")
_reseek = _github("rcedgar/reseek_scop40", "553af5a0bd", "data")
_dissolve = _github("dalab/dissolve-struct", "67f37377b7", "data")
_skfeature = _github("jundongl/scikit-feature", "48cffad4e8", "skfeature/data")

_ELEMENTS_LICENCE = "GPL 2 or later, as the package ElemStatLearn"

SETS = {
    "banking77": DataSet(
        _polyai("train.csv", "test.csv"),
        texts.banking77,
        "Casanueva, Temcinas, Gerz, Henderson and Vulic, PolyAI",
        "CC BY 4.0",
    ),
    "phoneme": DataSet(
        _elements("phoneme.RData"), r_tables.phoneme, "Hastie, Buja and Tibshirani, from TIMIT", _ELEMENTS_LICENCE
    ),
    "scop40": DataSet(
        _reseek("scop40.fa", "scop_lookup.fix.tsv"), proteins.scop40, "the curators of SCOP, SCOPe and ASTRAL"
    ),
    "ocr": DataSet(_dissolve("ocr.mat"), matlab.ocr, "Rob Kassel; Taskar, Guestrin and Koller"),
    "coil20": DataSet(_skfeature("COIL20.mat"), matlab.coil20, "Nene, Nayar and Murase, Columbia University"),
    "news20": DataSet(
        ["codeload.github.com/julenminer/mlnn_P65/tar.gz/7393be663c"],
        texts.news20,
        "Ken Lang; the split by date is Jason Rennie's",
    ),
    "clinc150": DataSet(_clinc("data_full.json", "domains.json"), texts.clinc150, "Larson and others", "CC BY 3.0"),
    "trec": DataSet(_nltk("qc.zip"), texts.trec, "Xin Li and Dan Roth"),
    "wordnet": DataSet(
        _nltk("wordnet.zip"),
        wordnet.wordnet,
        "the lexicographers of Princeton University",
        "WordNet 3.0's, in the file LICENSE",
    ),
    "reuters": DataSet(
        _nltk("reuters.zip"),
        texts.reuters,
        "Reuters-21578, Distribution 1.0, labelled by the staff of Reuters and Carnegie Group",
        "copyright Reuters, for research only",
    ),
    "bibtex": DataSet(
        _mulan("bibtex"),
        mulan.words,
        "Katakis, Tsoumakas and Vlahavas; the tags are by BibSonomy's users",
    ),
    "emotions": DataSet(
        _mulan("emotions"),
        mulan.numbers,
        "Trohidis, Tsoumakas, Kalliris and Vlahavas",
    ),
    "yeast": DataSet(
        _mulan("yeast"),
        mulan.numbers,
        "Elisseeff and Weston",
    ),
    "letter": DataSet(
        _mlbench("LetterRecognition.rda"), r_tables.letter, "Frey and Slate", "GPL 2, as the package mlbench"
    ),
    "vowel": DataSet(
        _elements("vowel.train.RData", "vowel.test.RData"), r_tables.vowel, "Deterding; Robinson", _ELEMENTS_LICENCE
    ),
    "prostate": DataSet(_elements("prostate.RData"), r_tables.prostate, "Stamey and others", _ELEMENTS_LICENCE),
    "isolet1": DataSet(_skfeature("Isolet.mat"), matlab.isolet1, "Cole and Fanty", "CC BY 4.0, as given by UCI"),
}
