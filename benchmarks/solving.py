"""A race to one objective. A peer is a function of its effort, a whole number, and gets the least that suffices.

The reference is our fit at `tol=1e-5`. The race fails if a peer gets below it, or if our defaults stop short of the
tolerance. The peer's effort is found in hindsight, to within a tenth, for each solver and precision.

A solver is given up once it is slower than the best so far. The record keeps the winner, which goes first in the next
run, and alone if the processor and the packages are the same. Delete the record to try them all again.
"""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.harness import in_turns, timed
from benchmarks.rows import Row

TOLERANCE = 1e-3
_FIRST_EFFORT, _MOST_EFFORT = 4, 4000
_CHEAP_SECONDS = 1.0


class Winners:
    """The solver and effort that won each problem. A race's record keeps them, to shorten its next search."""

    def __init__(self) -> None:
        self.earlier: dict[str, dict] = {}
        self.are_settled = False  # whether those were found on this processor, with these packages
        self.found: dict[str, dict] = {}


WINNERS = Winners()


class Peer(NamedTuple):
    seconds: float
    name: str
    effort: int
    fit: Callable


def our_fit(model, X, y, objective: Callable, **options) -> tuple[Callable, Callable]:
    """Our fit at the default `tol`, and the test that any fit must pass, ours included."""
    default_tol = model.tol
    optimum = objective(model.set_params(tol=1e-5).fit(X, y, **options))

    def is_close(fitted) -> bool:
        value = objective(fitted)
        assert value > optimum * (1 - 1e-4), "a peer found a better optimum than the reference"
        return value <= optimum * (1 + TOLERANCE)

    assert is_close(model.set_params(tol=default_tol).fit(X, y, **options)), (
        "our defaults stopped short of the tolerance"
    )
    return partial(model.fit, X, y, **options), is_close


def solver_row(data: str, ours: Callable, peers, is_close: Callable, judge: Callable | None = None, job="") -> Row:
    peer = fastest_peer(f"{data} {job}".strip(), peers, is_close)
    us, them = in_turns(ours, peer.fit, judge=judge, enough_seconds=4)
    them.seconds = min(them.seconds, peer.seconds)
    return Row(data, us, them, peer.name, job=job)


def mean_row(rows: list[Row], target: float) -> Row:
    mean = geometric_mean(row.faster for row in rows)
    return Row("geometric mean", faster=mean).aiming(target)


def fastest_peer(problem: str, peers: Iterable[tuple[str, Callable]], is_close: Callable) -> Peer:
    """Peers whose names differ only in a last ", float32" or ", float64" are one solver in two precisions."""
    earlier = WINNERS.earlier.get(problem, {})
    ordered = sorted(peers, key=lambda peer: peer[0] != earlier.get("solver"))
    if WINNERS.are_settled and ordered[0][0] == earlier.get("solver"):
        del ordered[1:]
    best, outrun = None, set()
    for name, fit in ordered:
        to_beat, guess = best.seconds if best else np.inf, earlier["effort"] if name == earlier.get("solver") else None
        if to_beat > _CHEAP_SECONDS and name.replace("float64", "float32") in outrun:
            continue  # the same steps, on twice the bytes
        if best and name.partition(", float")[0] == best.name.partition(", float")[0]:
            guess = _a_tenth_less(best.effort) or 1
        effort, elapsed = _least_effort(fit, is_close, to_beat, guess)
        if effort and elapsed < _CHEAP_SECONDS:
            elapsed = min(elapsed, *(timed(partial(fit, effort))[0] for _ in range(2)))
        if elapsed > to_beat:
            outrun.add(name)
        elif effort:
            best = Peer(elapsed, name, effort, partial(fit, effort))
    assert best, "no peer reached the tolerance"
    WINNERS.found[problem] = {"solver": best.name, "effort": best.effort}
    return best


def _a_tenth_less(effort: int) -> int:
    return effort - max(1, effort // 10)


def _least_effort(fit: Callable, is_close: Callable, to_beat: float, guess: int | None) -> tuple[int | None, float]:
    """Found to within a tenth, with its seconds. None once too little effort is too slow, or if none is enough."""
    failures, passing, effort = [(0, 0.0)], None, guess or _FIRST_EFFORT
    timed(partial(fit, 1))  # a first call may import, or start a library
    while passing is None or failures[-1][0] < _a_tenth_less(passing[0]):
        elapsed, model = timed(partial(fit, effort))
        if is_close(model):
            passing = effort, elapsed
        elif elapsed > to_beat or effort > _MOST_EFFORT:
            return None, elapsed
        else:
            failures.append((effort, elapsed))
        if effort == guess:
            effort = _a_tenth_less(effort) if passing else effort + max(1, effort // 9)
        elif passing:
            effort = (failures[-1][0] + passing[0]) // 2
        else:
            effort = max(effort + 1, int(effort * _growth(failures, to_beat, is_near=guess is not None)))
    return passing


def _growth(failures: list[tuple[int, float]], to_beat: float, is_near: bool) -> float:
    """Straight to the time to beat, unless later iterations cost more than early ones, as Newton's do."""
    (earlier, earlier_seconds), (effort, elapsed) = failures[-2:]
    is_steady = earlier > 0 and elapsed / effort < 1.2 * earlier_seconds / earlier
    most = 1.25 if is_near else 16 if is_steady and np.isfinite(to_beat) else 2
    return float(np.clip(1.1 * to_beat / elapsed, 1.1, most))
