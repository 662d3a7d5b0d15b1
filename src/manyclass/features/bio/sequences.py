"""Columns of protein or DNA sequences: how they are recognised, and their features."""

from typing import ClassVar

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.sparse import CSR, Matrix, row_sums, with_values
from manyclass.data.numbers import is_missing_word
from manyclass.data.table import Column
from manyclass.features.bio.kmers import DNA_KMERS, PROTEIN_KMERS, Kmers, residues_of
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.text.counts import idf_of
from manyclass.format.schema import Array, Field, Schema, Value
from manyclass.utils.arrays import as_copies
from manyclass.utils.errors import InputError, quoted

_MIN_RUN, _MIN_LETTERS = 8, 200  # a shorter run of letters may be a word, and a few may fit by chance
_FITTING = 0.97  # about a tenth of English is B, J, O, U or Z
_MIN_READ = 0.5
_LENGTH_WEIGHT = 4.0
# The version of a schema with these fields covers the k-mers and the weight of the length.
_FIELDS: dict[str, Field] = {"name": Value(str), "idf": Array(("float32",), ("kmers",)), "usual_length": Value(float)}


class Sequence(SparseEncoder):
    """Sublinear TF-IDF of gapped k-mers, at unit length; and last, the logarithm of the sequence's length.

    An RBF kernel on these is one on the k-mers times one on the length, which crosses the two.
    """

    kmers: ClassVar[tuple[Kmers, ...]]
    letters: ClassVar[bytes]  # of the groups, and the one for an unknown residue

    def fit_encode(self, column: Column, weights: np.ndarray) -> Matrix:
        counts, lengths = self._counts(column)
        self.learn(_sums(counts, lengths, weights))
        return self._features(counts, lengths)

    def sums(self, column: Column, weights: np.ndarray) -> np.ndarray:
        """The sums that `learn` needs. Those of several parts of a column add up."""
        return _sums(*self._counts(column), weights)

    def learn(self, sums: np.ndarray) -> None:
        """Set the IDF and the usual length."""
        frequencies, (n_rows, log_lengths, filled) = sums[:-3], sums[-3:]
        if not frequencies.any():
            name = quoted(self.name)
            raise InputError(f"Column {name} has no {self.type_name} sequence to learn from. Leave it out.")
        self.idf = idf_of(frequencies, n_rows).astype(np.float32)
        self.usual_length = float(np.exp(log_lengths / filled))

    def encode(self, column: Column) -> Matrix:
        return self._features(*self._counts(column))

    def _counts(self, column: Column) -> tuple[CSR, np.ndarray]:
        """Each row's k-mer counts and length. Raises `InputError` at a cell that is no sequence."""
        cells = column.strings()
        sequences = [b"" if len(cell) < 8 and is_missing_word(cell) else self._residues(cell) for cell in cells]
        for row, sequence in enumerate(sequences):
            if len(sequence.translate(None, self.letters)) > (1 - _MIN_READ) * len(sequence):
                raise column.error(row, f"which is no {self.type_name} sequence. Mend the cell, or leave it empty.")
        counts = sparse.hstack([part.counts(sequences) for part in self.kmers])
        return counts, np.array([len(sequence) for sequence in sequences])

    def _residues(self, cell: str) -> bytes:
        return residues_of(cell)

    def _features(self, counts: CSR, lengths: np.ndarray) -> CSR:
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        counts.data /= np.sqrt(row_sums(with_values(counts, counts.data**2))).repeat(np.diff(counts.indptr))
        ratios = np.where(lengths > 0, lengths / self.usual_length, 1)
        return sparse.hstack([counts, (_LENGTH_WEIGHT * np.log(ratios[:, None])).astype(np.float32)])

    def feature_names(self) -> list[str]:
        names = [name for part in self.kmers for name in part.names()]
        return [f"{self.name}: {name}" for name in [*names, "log length"]]

    @property
    def width(self) -> int:
        return len(self.idf) + 1

    def is_consistent(self) -> bool:
        n_kmers = sum(part.width for part in self.kmers)
        return len(self.idf) == n_kmers and bool((self.idf >= 1).all()) and self.usual_length > 0


def _sums(counts: CSR, lengths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    copies, filled = as_copies(weights), weights * (lengths > 0)
    frequencies = np.bincount(counts.indices, copies.repeat(np.diff(counts.indptr)), counts.shape[1])
    return np.r_[frequencies, copies.sum(), (np.log(lengths.clip(1)) * filled).sum(), filled.sum()]


class Protein(Sequence):
    type_name, kmers, letters = "protein", PROTEIN_KMERS, b"ACDEFGHIKLMNPQRSTVWYX"
    schema = Schema("protein-column", 1, _FIELDS)


class DNA(Sequence):
    type_name, kmers, letters = "dna", DNA_KMERS, b"ACGTUN"
    schema = Schema("dna-column", 1, _FIELDS)

    def _residues(self, cell: str) -> bytes:
        return residues_of(cell).replace(b"U", b"T")  # so RNA will do


def sequence_type(cells: list[str]) -> str | None:
    """The type of these different cells, if they are sequences. DNA comes first, as its letters are a protein's too."""
    residues = b"".join(residues_of(cell[:1000]) for cell in cells)
    if len(residues) >= max(_MIN_LETTERS, _MIN_RUN * sum(len(cell[:1000].split()) for cell in cells)):
        for kind in (DNA, Protein):
            if len(residues.translate(None, kind.letters)) <= (1 - _FITTING) * len(residues):
                return kind.type_name
    return None
