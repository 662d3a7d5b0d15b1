"""Taking Dask's arrays and frames: their partitions, and results that stay as lazy as they are."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from manyclass.core.dask.cluster import ClusterParts
from manyclass.core.model import Input, Model
from manyclass.utils.arrays import row_count
from manyclass.utils.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(X: Input) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def _partitions(collection: Input) -> list[Any]:
    """The delayed partitions, each of whole rows."""
    if not hasattr(collection, "chunks"):
        return list(collection.to_delayed())
    return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())


def aligned_parts(client: "Client", work: Callable[..., Any], X: Input, **columns: Input) -> ClusterParts:
    """Run `work(first_row, rows, **cells)` on each partition of X that has rows.

    A column may be cut in other places, or not be Dask's at all.
    """
    lazy = {name: _partitions(own) for name, own in {"X": X, **columns}.items() if is_dask(own)}
    computed = iter(client.compute([part for parts in lazy.values() for part in parts]))
    futures = {name: [next(computed) for _ in parts] for name, parts in lazy.items()}
    ends = {
        name: np.cumsum([0, *client.gather(client.map(row_count, own, pure=False))]) for name, own in futures.items()
    }
    given = {name: _cells(own) for name, own in columns.items() if own is not None and name not in lazy}
    if not (n_rows := ends["X"][-1]):
        raise InputError("X is empty. It needs at least one row.")
    counts = {name: own[-1] for name, own in ends.items()} | {name: len(own) for name, own in given.items()}
    for name, count in counts.items():
        if count != n_rows:
            raise InputError(f"There are {n_rows:,} rows, but {name} has {count:,}. Give one for each.")

    def cut(name: str, start: int, stop: int) -> object:
        if name in given:
            return given[name][start:stop]
        first, last = np.searchsorted(ends[name], [start, stop - 1], side="right") - 1
        skipped = int(start - ends[name][first])
        return client.submit(_cut, skipped, stop - start, *futures[name][first : last + 1], pure=False)

    names = [name for name, own in columns.items() if own is not None]
    spans = ends["X"].tolist()
    parts = [
        client.submit(work, start, rows, **{name: cut(name, start, stop) for name in names}, pure=False)
        for start, stop, rows in zip(spans, spans[1:], futures["X"], strict=False)
        if stop > start
    ]
    return ClusterParts(client, parts)


def _cells(column: Input) -> np.ndarray:
    return np.atleast_1d(np.asarray(column, dtype=object if isinstance(column, list | tuple) else None))


def _cut(skipped: int, count: int, *pieces: Input) -> np.ndarray:
    return np.concatenate([_cells(piece) for piece in pieces])[skipped : skipped + count]


def lazy_on_dask(method: Method) -> Method:
    """Make a classifier's method return a Dask array for Dask's rows, which is computed where those lie."""
    name = method.__name__

    @functools.wraps(method)
    def dispatched(self: Model, X: Input) -> Input:
        if not is_dask(X):
            return method(self, X)
        import dask
        import dask.array

        self.check_fitted()
        classes = self.classes_  # type: ignore[attr-defined]
        is_flat = name == "predict" or (name == "decision_function" and len(classes) == 2)
        empty = np.empty((0,) if is_flat else (0, len(classes)), classes.dtype if name == "predict" else float)
        model, parts = dask.delayed(self, traverse=False, pure=False), _partitions(X)
        lengths = X.chunks[0] if hasattr(X, "chunks") else X.map_partitions(len).compute()
        outputs = (dask.delayed(_output)(model, name, part, empty) for part in parts)
        shapes = ((count, *empty.shape[1:]) for count in lengths)
        blocks = [dask.array.from_delayed(own, shape, meta=empty) for own, shape in zip(outputs, shapes, strict=True)]
        return dask.array.concatenate(blocks)

    return cast(Method, dispatched)


def _output(model: Model, name: str, rows: Input, empty: np.ndarray) -> np.ndarray:
    return getattr(model, name)(rows) if row_count(rows) else empty
