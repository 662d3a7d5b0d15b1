"""Work on rows a block at a time, which bounds its memory and lets it be cancelled."""

from collections.abc import Callable, Iterator

from manyclass.utils.threads import Result, checkpoint, pieces, run_all


def row_slices(count: int, step: int) -> Iterator[slice]:
    """Consecutive blocks of `step` rows, or of one if `step` is 0."""
    step = max(step, 1)
    return (slice(start, start + step) for start in pieces(count, step))


def map_blocks(work: Callable[[slice], Result], count: int, step: int) -> list[Result]:
    """The results of `work` on each of those blocks, in order, on all allowed threads."""

    def run(start: int) -> Result:
        checkpoint()
        return work(slice(start, start + step))

    step = max(step, 1)
    return run_all(run, range(0, count, step))
