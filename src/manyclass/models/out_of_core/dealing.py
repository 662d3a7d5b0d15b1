"""Shuffling labelled rows among the workers of a cluster."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from manyclass.core.dask.cluster import ClusterParts, Shard
from manyclass.models.out_of_core.class_counts import LabelledRows
from manyclass.utils.parts import Parts

_MIN_ROWS = 200  # of a new part, on average, so that none is empty


def shuffled(parts: Parts, n_rows: int) -> Parts:
    """The rows in parts that are each a random sample of all, as the dual solvers need. On disk they are so already.

    Every worker gets as many parts, and there are at least as many as before.
    """
    if not isinstance(parts, ClusterParts):
        return parts
    workers = sorted(parts.client.nthreads())[: max(1, n_rows // _MIN_ROWS)]
    count = max(1, min(-(-len(parts.futures) // len(workers)), n_rows // _MIN_ROWS // len(workers)))
    shards, futures = parts.shards(), []
    for place, worker in enumerate(workers):
        numbers = range(place * count, (place + 1) * count)
        hands = [shard.submit(partial(_dealt, numbers, count * len(workers))) for shard in shards]
        own = Shard(parts.client, worker, hands)
        futures += [own.submit(partial(_joined, at)) for at in range(count)]
    return ClusterParts(parts.client, futures)


def _dealt(numbers: range, n_parts: int, parts: Sequence[LabelledRows]) -> list[LabelledRows]:
    """The rows that fall to each of the new parts with these `numbers`, by the low digits of their sample keys."""
    places = [(rows.sample_keys * 2**48).astype(np.int64) % n_parts for rows in parts]
    pairs = list(zip(parts, places, strict=True))
    return [LabelledRows.joined([rows.take(np.flatnonzero(own == at)) for rows, own in pairs]) for at in numbers]


def _joined(at: int, hands: Sequence[list[LabelledRows]]) -> LabelledRows:
    return LabelledRows.joined([hand[at] for hand in hands])
