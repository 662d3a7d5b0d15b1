"""Counts of gapped k-mers in protein and DNA sequences.

A protein has 24,420: exact runs of one to three residues, and triples of ten kinds of residue, each one to four places
from the last. DNA has 16,448: triples, and pairs of triples up to three places apart, on the given strand. K-mers with
an unknown residue are skipped. The counts take up to 150 bytes for each residue.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from manyclass.compute import sparse
from manyclass.compute.sparse import CSR
from manyclass.utils.threads import checkpoint

_BATCH_LETTERS = 2**16
_NO_RESIDUE = b" \t\r\n-.*"  # line wraps, an alignment's gaps, a stop


def residues_of(cell: str) -> bytes:
    """A cell's residues, in upper case and without a FASTA title."""
    cell = cell.partition("\n")[2] if cell.startswith(">") else cell
    return cell.encode("ascii", "replace").upper().translate(None, _NO_RESIDUE)


@dataclass(frozen=True)
class Kmers:
    """A kind of k-mer: the `groups` of letters that count as the same, found at the offsets of a pattern."""

    groups: tuple[str, ...]
    patterns: tuple[tuple[int, ...], ...]

    @property
    def width(self) -> int:
        return sum(len(self.groups) ** len(pattern) for pattern in self.patterns)

    @cached_property
    def _codes(self) -> np.ndarray:
        """Each byte's group. Any other letter makes the number of every k-mer that it is in negative."""
        codes = np.full(256, -self.width, np.int64)
        for code, letters in enumerate(self.groups):
            codes[list(letters.encode())] = code
        return codes

    def counts(self, sequences: list[bytes]) -> CSR:
        """The count of each k-mer, (n_sequences, width)."""
        batches = np.cumsum([len(sequence) + 1 for sequence in sequences]) // _BATCH_LETTERS
        starts = np.flatnonzero(np.diff(batches, prepend=-1)).tolist() or [0]
        parts = [self._counts(sequences[start:stop]) for start, stop in zip(starts, [*starts[1:], None], strict=True)]
        return sparse.vstack(parts)

    def _counts(self, sequences: list[bytes]) -> CSR:
        checkpoint()
        reach = max(pattern[-1] for pattern in self.patterns)
        codes = self._codes[np.frombuffer((b"\0" * reach).join([*sequences, b""]) + b"\0" * reach, np.uint8)]
        rows = np.arange(len(sequences)).repeat([len(sequence) + reach for sequence in sequences])
        first, found = 0, []
        for pattern in self.patterns:
            numbers = np.zeros(len(rows), np.int64)
            for offset in pattern:
                numbers = numbers * len(self.groups) + codes[offset : offset + len(rows)]
            found.append((rows * self.width + first + numbers)[numbers >= 0])
            first += len(self.groups) ** len(pattern)
        cells, counts = np.unique(np.concatenate(found), return_counts=True)
        offsets = np.searchsorted(cells, self.width * np.arange(len(sequences) + 1)).astype(np.int32)
        arrays = counts.astype(np.float32), (cells % self.width).astype(np.int32), offsets
        return CSR(*arrays, (len(sequences), self.width))

    def names(self) -> list[str]:
        """The k-mers as regular expressions, such as CAG, or [C]..[ST][G] where letters are grouped."""
        is_grouped, names = any(len(group) > 1 for group in self.groups), []
        letters = [f"[{group}]" if is_grouped else group for group in self.groups]
        for pattern in self.patterns:
            form = "".join("{}" if offset in pattern else "." for offset in range(pattern[-1] + 1))
            names += [form.format(*kmer) for kmer in product(letters, repeat=len(pattern))]
        return names


# Distant relatives keep the kind of a residue, and the spacing of a helix or strand, longer than the residue itself.
PROTEIN_KMERS = (
    Kmers(
        ("ILMV", "C", "A", "G", "ST", "P", "FWY", "DENQ", "KR", "H"),
        tuple((0, first, first + second) for first in range(1, 5) for second in range(1, 5)),
    ),
    Kmers(tuple("ACDEFGHIKLMNPQRSTVWY"), ((0,), (0, 1), (0, 1, 2))),
)
DNA_KMERS = (Kmers(("A", "C", "G", "T"), ((0, 1, 2), *((0, 1, 2, 3 + gap, 4 + gap, 5 + gap) for gap in range(4)))),)
