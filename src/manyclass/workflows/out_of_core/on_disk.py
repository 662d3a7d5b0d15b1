"""A training file that is parsed once into binary chunks, shuffled, and from then on read a part at a time."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.auto.out_of_core.in_parts import Origin, fit_in_parts, has_linear, sample_rows
from manyclass.core.validation import seed_from
from manyclass.data.footprint import footprint
from manyclass.io.labelled import Labelled
from manyclass.io.source import Source
from manyclass.models.out_of_core.class_counts import ClassCounts, ClassSample, LabelledRows, check_sample_size
from manyclass.models.out_of_core.in_blocks import check_batch_memory
from manyclass.utils import limits, progress
from manyclass.utils.errors import quoted
from manyclass.utils.memory import give_back, within
from manyclass.utils.parts import DiskParts
from manyclass.utils.spool import Place, Spool
from manyclass.utils.threads import using_threads
from manyclass.workflows.out_of_core import sample_keys
from manyclass.workflows.out_of_core.chunks import (
    LABELS,
    PLACES,
    SAMPLE_KEYS,
    WEIGHTS,
    Chunk,
    ChunkLayout,
    Packs,
    stacked,
    taken,
)
from manyclass.workflows.out_of_core.shuffling import shuffled

_PART_BYTES, _PARTS_IN_BUDGET, _PILES_IN_BUDGET = 2**27, 8, 5
_PILOT_ROWS = 1024


def fit_from_disk(
    model: AutoClassifier,
    batches: Iterator[Labelled],
    source: Source,
    as_typed: Iterable[str],
    budget: int,
    origin: Origin,
) -> ClassSample:
    """Fit the model in `budget` bytes. The columns `as_typed` are not taken as numbers."""
    with contextlib.ExitStack() as files, within(budget), using_threads(model.n_jobs):
        deadline, first = model.deadline(), next(batches)
        spilled = _Spilled(ChunkLayout(first, as_typed), files)
        batches, first = itertools.chain([first], batches), None  # type: ignore[assignment]
        spilled.add_all(batches, source, budget, has_linear(model, on_disk=True))
        give_back()
        with source.errors_with_location():
            parts, sample = spilled.shuffled(budget, seed_from(model.random_state))
            give_back()
            fit_in_parts(model, parts, sample, origin, budget, deadline)
    return sample


class _Spilled:
    """A file's rows as chunks on disk, with their hashes and labels apart."""

    def __init__(self, layout: ChunkLayout, files: contextlib.ExitStack) -> None:
        self._layout, self._files, self._footprint = layout, files, 0
        self._spool, self._keys = files.enter_context(Spool()), files.enter_context(Spool())
        self._chunks: list[tuple[Packs, Place]] = []
        self._hashes, self._labels = list[Place](), list[Place]()

    def add_all(self, batches: Iterable[Labelled], source: Source, budget: int, has_linear: bool) -> None:
        """Write the batches to disk. If the job `has_linear` models, their weights must fit the budget."""
        classes, salts, known = set[Any](), dict[Any, np.ndarray](), dict[Packs, Packs]()
        for rows in batches:
            classes.update(rows.labels.cells.tolist())
            limits.CLASSES.check(len(classes), f"Column {quoted(rows.labels.name)} of {source}")
            packs, chunk = self._layout.packed(rows)
            self._footprint += footprint(rows.features)
            if self._footprint > budget:  # what is plainly hopeless need not wait for the end of the file
                n_rows = self._layout.n_rows
                check_sample_size(2 * sample_rows(budget, self._footprint / n_rows, len(classes)), n_rows, len(classes))
                if has_linear and len(rows.features.columns) == (n_numbers := sum(map(len, packs))):
                    check_batch_memory(n_numbers, len(classes), is_sparse=False)
            self._chunks.append((known.setdefault(packs, packs), self._spool.put(chunk)))
            copies = np.zeros(len(rows.labels), np.uint64)
            self._hashes.append(self._keys.put((sample_keys.hashes_of(packs, chunk, salts), copies)))
            self._labels.append(self._keys.put((chunk[LABELS], chunk[WEIGHTS])))
            progress.report(f"Read {self._layout.n_rows:,} rows of {source}")
            del rows, chunk
        self._layout.settle()

    def _drawn(self, number: int) -> np.ndarray:
        return sample_keys.as_uniform(self._keys.get(self._hashes[number])[0])

    def _labelled(self) -> Iterator[LabelledRows]:
        """Yield each chunk's rows, without their features."""
        for number, (labels, weights) in enumerate(map(self._keys.get, self._labels)):
            yield LabelledRows(None, self._layout.spelled(LABELS, labels), weights, self._drawn(number)[1])

    def _chunk(self, number: int, rows: np.ndarray | None = None) -> Chunk:
        packs, place = self._chunks[number]
        places, drawn = self._drawn(number)
        chunk = self._spool.mapped(place) | {PLACES: places, SAMPLE_KEYS: drawn}
        return self._layout.uniform(packs, chunk if rows is None else taken(chunk, rows))

    def _picked(self, chosen: Iterable[np.ndarray]) -> Chunk:
        """The `chosen` rows of each chunk, in the order of their sample keys."""
        whole = stacked([self._chunk(number, rows) for number, rows in enumerate(chosen) if len(rows)])
        return taken(whole, np.argsort(whole[SAMPLE_KEYS]))

    def _row_bytes(self, counts: ClassCounts, budget: int) -> tuple[float, float]:
        """A row's size as a chunk and as features, judged on the lowest sample keys so that order has no say."""
        affordable = budget / _PARTS_IN_BUDGET * counts.n_rows / self._footprint
        bar = max(min(_PILOT_ROWS, 4 ** np.floor(np.log2(affordable) / 2)) / counts.n_rows, counts.lowest.min())
        pilot = self._picked(np.flatnonzero(self._drawn(number)[1] <= bar) for number in range(len(self._chunks)))
        with Spool() as scales:
            stored = sum(scales.put(pilot).sizes)
        count = len(pilot[SAMPLE_KEYS])
        return 64 + 1.2 * stored / count, 64 + footprint(self._layout.rows(pilot).features) / count

    def shuffled(self, budget: int, seed: int) -> tuple[DiskParts, ClassSample]:
        """The rows in shuffled parts, and a sample of each class."""
        progress.report("Shuffling the rows")
        layout = self._layout
        sample_keys.draw(lambda: map(self._keys.mapped, self._hashes), layout.n_rows, budget // 2, seed)
        counts = reduce(ClassCounts.joined, map(ClassCounts.of, self._labelled()))
        stored_bytes, row_bytes = self._row_bytes(counts, budget)
        chances = counts.chances(sample_rows(budget, row_bytes, len(counts.classes)))
        spool = self._files.enter_context(Spool())
        part_bytes = min(_PART_BYTES, budget // _PARTS_IN_BUDGET)
        sample = spool.put(self._picked(counts.sampled(chances, rows) for rows in self._labelled()))
        give_back()

        def chunks() -> Iterator[Chunk]:
            yield from map(self._chunk, range(len(self._chunks)))
            self._spool.close()

        part_rows = max(1, int(part_bytes / (row_bytes + 16 * len(counts.classes))))
        pile_rows = max(2, int(min(budget / _PILES_IN_BUDGET, 4 * _PART_BYTES) / stored_bytes))
        places = list(map(spool.put, shuffled(chunks(), layout.n_rows, pile_rows, part_rows)))
        at_once = max(2, budget // part_bytes // 3)
        parts = DiskParts(places, lambda place: layout.rows(spool.mapped(place)), at_once, self._files, spool.close)
        give_back()
        return parts, ClassSample(counts, chances, layout.rows(spool.get(sample)))
