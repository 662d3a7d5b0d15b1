"""Data that is never in one place. Work goes to its parts, and only small results come back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

from manyclass.utils.spool import Spool
from manyclass.utils.threads import checkpoint, partition, run_all

Result = TypeVar("Result")

_STRIPES = 16


class Parts(Protocol):
    """Parts on a disk or a cluster. Work on them must be picklable, and leave them as they are."""

    def mapped(self, work: Callable[[Any], Any]) -> "Parts":
        """What `work` makes of each part, kept where the parts are."""

    def reduced(
        self, work: Callable[[Iterable[Any]], Result], join: Callable[[Result, Result], Result], is_large: bool = False
    ) -> Result:
        """Join what `work` makes of some parts at a time. `join` may change its first argument. Of a result that
        `is_large`, a process holds as few as it can."""


def of_each(parts: Parts, work: Callable[[Any], Result], join: Callable[[Result, Result], Result]) -> Result:
    return parts.reduced(partial(_folded, work, join), join)


def _folded(work: Callable[[Any], Result], join: Callable[[Result, Result], Result], parts: Iterable[Any]) -> Result:
    return reduce(join, map(work, parts))


@dataclass(frozen=True)
class DiskParts:
    """Parts in spools, of which `at_once` fit in memory. `files` closes all spools, and `release` only theirs."""

    places: Sequence[Any]
    load: Callable[[Any], Any]
    at_once: int
    files: contextlib.ExitStack
    release: Callable[[], None]

    def __len__(self) -> int:
        return len(self.places)

    def at(self, numbers: Iterable[int]) -> Iterator[Any]:
        for number in numbers:
            checkpoint()
            yield self.load(self.places[number])

    def spool(self) -> Spool:
        return self.files.enter_context(Spool())

    def mapped(self, work: Callable[[Any], Any]) -> "DiskParts":
        spool = self.spool()
        places = run_all(lambda number: spool.put(work(next(self.at([number])))), range(len(self)), self.at_once)
        return DiskParts(places, spool.mapped, self.at_once, self.files, spool.close)

    def reduced(
        self, work: Callable[[Iterable[Any]], Result], join: Callable[[Result, Result], Result], is_large: bool = False
    ) -> Result:
        """Reduce in stripes. They and their order do not depend on the number of threads."""
        count = 1 if is_large else min(_STRIPES, len(self))
        stripes, step = [range(first, len(self), count) for first in range(count)], len(partition(self.at_once))
        waves = (stripes[first : first + step] for first in range(0, count, step))
        return reduce(join, (own for wave in waves for own in run_all(lambda some: work(self.at(some)), wave)))
