import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer

import manyclass as mc
from manyclass.core.validation import as_scipy
from manyclass.features.bio import kmers
from tests.support import families, tickets

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"


@given(st.lists(st.text(RESIDUES + "X", max_size=30), max_size=4))
def test_counts_are_those_of_every_window(sequences):
    for part in (*kmers.PROTEIN_KMERS, *kmers.DNA_KMERS):
        counts, size = part.counts([sequence.encode() for sequence in sequences]), len(part.groups)
        code_of = {letter: code for code, group in enumerate(part.groups) for letter in group}
        expected, first = Counter(), 0
        for pattern in part.patterns:
            for row, sequence in enumerate(sequences):
                for start in range(len(sequence) - pattern[-1]):
                    if None not in (codes := [code_of.get(sequence[start + offset]) for offset in pattern]):
                        expected[row, first + np.ravel_multi_index(codes, [size] * len(pattern))] += 1
            first += size ** len(pattern)
        assert counts.shape == (len(sequences), first)
        assert dict(as_scipy(counts).todok()) == expected


@pytest.mark.parametrize("letters", [RESIDUES, "ACGT"])
def test_values_are_the_tf_idf_of_what_their_names_match_and_then_the_length(letters, monkeypatch):
    monkeypatch.setattr(kmers, "_BATCH_LETTERS", 100)
    sequences, _ = families(6, letters)
    features = mc.TableFeatures().fit(sequences)
    matrix, names = features.transform(sequences).toarray(), features.get_feature_names_out()
    used = np.flatnonzero(matrix[:, :-1].any(axis=0))
    counts = [[len(re.findall(f"(?={name[6:]})", sequence)) for sequence in sequences] for name in names[used]]
    assert_allclose(
        matrix[:, used], TfidfTransformer(sublinear_tf=True).fit_transform(np.transpose(counts)).toarray(), atol=1e-6
    )
    lengths = np.log([len(sequence) for sequence in sequences])
    assert_allclose(matrix[:, -1], 4 * (lengths - lengths.mean()), atol=1e-5)
    assert len(set(names)) == matrix.shape[1]


def test_sequences_are_told_from_words_and_codes():
    random, count = np.random.default_rng(0), 60
    words = ["internationalisation", "representation", "administration", "characteristically", "infrastructure"]
    table = {
        "protein": families(count)[0],
        "peptide": ["".join(random.choice(list(RESIDUES), 9)) for _ in range(count)],
        "gene": families(count, "ACGT")[0],
        "rna": [*families(count - 2, "acgu")[0], "", "NA"],
        "prose": tickets(count)[0],
        "compounds": ["".join(random.choice(words, 4)) for _ in range(count)],
        "short words": [" ".join(random.choice(["card", "pin", "cash", "tag", "cat"], 9)) for _ in range(count)],
        "code": ["".join(map(chr, random.integers(65, 91, 20))) for _ in range(count)],
    }
    assert (
        list(mc.TableFeatures().fit(pd.DataFrame(table)).types_.values())
        == ["protein"] * 2 + ["dna"] * 2 + ["text"] * 4
    )
    assert mc.TableFeatures(types={"text": "text"}).fit(table["protein"]).types_ == {"text": "text"}


@pytest.mark.parametrize(
    "spelled",
    [
        str.lower,
        lambda sequence: sequence.replace("T", "U"),
        lambda sequence: ">gene 12, partial\r\n" + re.sub("(.{20})", r"\1\r\n", sequence),
        lambda sequence: re.sub("(.{10})", r"\1 ", sequence),
        lambda sequence: f"--{sequence[:9]}-.-{sequence[9:]}*",
    ],
    ids=["lower case", "RNA", "FASTA", "blocks", "aligned"],
)
def test_a_sequence_as_people_paste_it_gives_the_same_features(spelled):
    sequences, _ = families(30, "ACGT")
    clean, pasted = (mc.TableFeatures().fit_transform(cells) for cells in (sequences, list(map(spelled, sequences))))
    assert_array_equal(pasted.toarray(), clean.toarray())


def test_a_weight_is_a_repeated_row_and_a_gap_has_no_features():
    sequences, weights = np.array([*families(11)[0], ""], object), np.arange(12) % 3
    weighted, repeated = (
        mc.TableFeatures().fit(sequences, sample_weight=weights),
        mc.TableFeatures().fit(sequences.repeat(weights)),
    )
    assert_allclose(weighted.transform(sequences).toarray(), repeated.transform(sequences).toarray(), atol=1e-6)
    assert weighted.transform(["", "NA", "n/a"]).nnz == 0


def test_what_is_no_sequence_is_named():
    features = mc.TableFeatures().fit(pd.DataFrame({"gene": families(30, "ACGT")[0]}))
    with pytest.raises(ValueError, match=r'"gene" has "MKVLLE" in row 1.*no dna sequence'):
        features.transform(pd.DataFrame({"gene": ["ACGTNNRY", "MKVLLE"]}))
    with pytest.raises(ValueError, match="no protein sequence to learn from"):
        mc.TableFeatures(types={"x0": "protein"}).fit([["", 1], ["XX", 2]])


@pytest.mark.parametrize("estimator", ["auto", "kernel-svm", "logistic", "naive-bayes", "decision-tree", "neighbors"])
def test_families_are_learnt_saved_explained_and_reported(estimator, tmp_path):
    sequences, labels = families(90)
    table = pd.DataFrame({"sequence": sequences, "noise": np.arange(90) % 7})
    mc.save(mc.AutoClassifier(estimator).fit(table[:60], labels[:60]), tmp_path / "model")
    model = mc.load(tmp_path / "model")
    assert model.score(table[60:], labels[60:]) >= (0.6 if estimator in ("decision-tree", "neighbors") else 0.95)
    assert all(found.features or found.neighbours or found.path for found in model.explain(table[60:63]))
    assert sequences[60] in mc.Report.from_estimator(model, table[60:], labels[60:]).html


def test_where_only_the_cross_with_the_length_tells_the_class_the_kernel_wins():
    sequences, family = families(240, n_families=2)
    is_long = np.arange(240) % 4 < 2
    sequences = [sequence + "X" * 100 * long for sequence, long in zip(sequences, is_long.tolist(), strict=True)]
    model = mc.AutoClassifier().fit(sequences[:160], (y := np.equal(family, 0) ^ is_long)[:160])
    assert isinstance(model.estimator_, mc.KernelSVM)
    assert model.score(sequences[160:], y[160:]) > 0.95
