"""Shuffling more rows than fit in memory: they are dealt into piles on disk, and each pile is then sorted."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from manyclass.utils.spool import Place, Spool
from manyclass.utils.threads import checkpoint
from manyclass.workflows.out_of_core.chunks import PLACES, SAMPLE_KEYS, Chunk, stacked, taken

_MAX_PILES = 256  # more would make the pieces tiny; piles that are then too large are dealt again


def shuffled(
    chunks: Iterable[Chunk], n_rows: int, pile_rows: int, part_rows: int, low: float = 0, span: float = 1
) -> Iterator[Chunk]:
    """Yield parts in the order of their `PLACES`, which lie in this span. `pile_rows` fit in memory three times."""
    if n_rows <= 1.5 * pile_rows or span < 1e-12:
        whole = stacked(list(chunks))
        order = np.lexsort((whole[SAMPLE_KEYS], whole.pop(PLACES)))
        yield from (taken(whole, rows) for rows in np.array_split(order, math.ceil(n_rows / part_rows)))
        return
    count = min(math.ceil(n_rows / pile_rows), _MAX_PILES)
    piles = [list[Place]() for _ in range(count)]
    sizes = np.zeros(count, np.int64)
    width = span / count
    with Spool() as spool:
        for chunk in _regrouped(chunks, pile_rows // 2):
            checkpoint()
            pile_of = ((chunk[PLACES] - low) / width).astype(np.intp).clip(0, count - 1)
            counts = np.bincount(pile_of, minlength=count)
            order = np.argsort(pile_of, kind="stable")
            sizes += counts
            for pile, rows in zip(piles, np.split(order, counts.cumsum()[:-1]), strict=True):
                if len(rows):
                    pile.append(spool.put(taken(chunk, rows)))
        del chunk
        for number in np.flatnonzero(sizes).tolist():
            pieces = map(spool.get, piles[number])
            yield from shuffled(pieces, int(sizes[number]), pile_rows, part_rows, low + number * width, width)


def _regrouped(chunks: Iterable[Chunk], min_rows: int) -> Iterator[Chunk]:
    """Join the chunks into ones of at least `min_rows`."""
    waiting, count = list[Chunk](), 0
    for chunk in chunks:
        waiting.append(chunk)
        if (count := count + len(chunk[PLACES])) >= min_rows:
            joined, waiting, count = stacked(waiting) if len(waiting) > 1 else chunk, [], 0
            yield joined
    if waiting:
        yield stacked(waiting)
