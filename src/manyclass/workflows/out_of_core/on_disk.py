"""A training file that is parsed once into binary chunks, shuffled, and from then on read a part at a time."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from manyclass.auto.out_of_core.in_parts import Origin, fit_in_parts, sample_rows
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
    TICKETS,
    WEIGHTS,
    Chunk,
    Layout,
    Packs,
    stacked,
    taken,
)
from manyclass.workflows.out_of_core.shuffling import shuffled

_PART_BYTES, _PARTS_IN_ROOM, _PILES_IN_ROOM = 2**27, 8, 5
_PILOT_ROWS = 1024


def fit_from_disk(
    model: Any, batches: Iterator[Labelled], source: Source, as_typed: Iterable[str], room: int, origin: Origin
) -> ClassSample:
    """Fits an `AutoClassifier` in `room` bytes. The columns `as_typed` are not taken as numbers."""
    with contextlib.ExitStack() as files, within(room), using_threads(model.n_jobs):
        first = next(batches)
        spilled = _Spilled(Layout(first, as_typed), files)
        batches, first = itertools.chain([first], batches), None  # type: ignore[assignment]
        spilled.add_all(batches, source, room)
        give_back()
        with source.errors_with_location():
            parts, sample = spilled.shuffled(room, seed_from(model.random_state))
            give_back()
            fit_in_parts(model, parts, sample, origin, room)
    return sample


class _Spilled:
    def __init__(self, layout: Layout, files: contextlib.ExitStack) -> None:
        self._layout, self._files, self._footprint = layout, files, 0
        self._spool, self._keys = files.enter_context(Spool()), files.enter_context(Spool())
        self._chunks: list[tuple[Packs, Place]] = []
        self._hashes, self._labels = list[Place](), list[Place]()

    def add_all(self, batches: Iterable[Labelled], source: Source, room: int) -> None:
        classes, salts, known = set[Any](), dict[Any, np.ndarray](), dict[Packs, Packs]()
        for rows in batches:
            classes.update(rows.labels.cells.tolist())
            limits.CLASSES.check(len(classes), f"Column {quoted(rows.labels.name)} of {source}")
            packs, chunk = self._layout.packed(rows)
            self._footprint += footprint(rows.features)
            if self._footprint > room:  # what is plainly hopeless need not wait for the end of the file
                n_rows = self._layout.n_rows
                check_sample_size(2 * sample_rows(room, self._footprint / n_rows, len(classes)), n_rows, len(classes))
                if len(rows.features.columns) == (n_numbers := sum(map(len, packs))):
                    check_batch_memory(n_numbers, len(classes), is_sparse=False)
            self._chunks.append((known.setdefault(packs, packs), self._spool.put(chunk)))
            copies = np.zeros(len(rows.labels), np.uint64)
            self._hashes.append(self._keys.put((sample_keys.hashes_of(packs, chunk, salts), copies)))
            self._labels.append(self._keys.put((chunk[LABELS], chunk[WEIGHTS])))
            progress.report(f"Read {self._layout.n_rows:,} rows of {source}")
            del rows, chunk
        self._layout.settle()

    def _drawn(self, number: int) -> np.ndarray:
        return sample_keys.as_shares(self._keys.get(self._hashes[number])[0])

    def _labelled(self) -> Iterator[LabelledRows]:
        """Without their features."""
        for number, (labels, weights) in enumerate(map(self._keys.get, self._labels)):
            yield LabelledRows(None, self._layout.spelled(LABELS, labels), weights, self._drawn(number)[1])

    def _chunk(self, number: int, rows: np.ndarray | None = None) -> Chunk:
        packs, place = self._chunks[number]
        places, drawn = self._drawn(number)
        chunk = self._spool.mapped(place) | {PLACES: places, TICKETS: drawn}
        return self._layout.uniform(packs, chunk if rows is None else taken(chunk, rows))

    def _picked(self, chosen: Iterable[np.ndarray]) -> Chunk:
        """In the order of their tickets."""
        whole = stacked([self._chunk(number, rows) for number, rows in enumerate(chosen) if len(rows)])
        return taken(whole, np.argsort(whole[TICKETS]))

    def _row_bytes(self, census: ClassCounts, room: int) -> tuple[float, float]:
        """As a chunk, and as features. They are judged on the lowest tickets, so the order of the file has no say."""
        affordable = room / _PARTS_IN_ROOM * census.n_rows / self._footprint
        bar = max(min(_PILOT_ROWS, 4 ** np.floor(np.log2(affordable) / 2)) / census.n_rows, census.lowest.min())
        pilot = self._picked(np.flatnonzero(self._drawn(number)[1] <= bar) for number in range(len(self._chunks)))
        with Spool() as scales:
            stored = sum(scales.put(pilot).sizes)
        count = len(pilot[TICKETS])
        return 64 + 1.2 * stored / count, 64 + footprint(self._layout.rows(pilot).features) / count

    def shuffled(self, room: int, seed: int) -> tuple[DiskParts, ClassSample]:
        progress.report("Shuffling the rows")
        layout = self._layout
        sample_keys.draw(lambda: map(self._keys.mapped, self._hashes), layout.n_rows, room // 2, seed)
        census = reduce(ClassCounts.joined, map(ClassCounts.of, self._labelled()))
        stored_bytes, row_bytes = self._row_bytes(census, room)
        chances = census.chances(sample_rows(room, row_bytes, len(census.classes)))
        spool = self._files.enter_context(Spool())
        part_bytes = min(_PART_BYTES, room // _PARTS_IN_ROOM)
        sample = spool.put(self._picked(census.sampled(chances, rows) for rows in self._labelled()))
        give_back()

        def chunks() -> Iterator[Chunk]:
            yield from map(self._chunk, range(len(self._chunks)))
            self._spool.close()

        part_rows = max(1, int(part_bytes / (row_bytes + 16 * len(census.classes))))
        pile_rows = max(2, int(min(room / _PILES_IN_ROOM, 4 * _PART_BYTES) / stored_bytes))
        places = list(map(spool.put, shuffled(chunks(), layout.n_rows, pile_rows, part_rows)))
        at_once = max(2, room // part_bytes // 3)
        parts = DiskParts(places, lambda place: layout.rows(spool.mapped(place)), at_once, self._files, spool.close)
        give_back()
        return parts, ClassSample(census, chances, layout.rows(spool.get(sample)))
