"""Dual ascent on sparse blocks that lie on a cluster. The rows and their duals stay put, and the weights travel.

A token with the weights of some classes goes round the workers, and each sweeps its own rows for them. So every step
sees the latest weights, as in one process, and a fit takes about as few passes. The tokens start at different workers,
and as many work at once as there are groups of classes. The blocks must be shuffled: sorted by label, they take three
to seven times the passes.

Rows that undo each other's steps lie on different workers, which can triple the passes. So after each pass the
token's hardest rows are copied to its last worker and revisited there, and it takes their duals home on its next lap.

If a worker dies, Dask replays the fit. The duals are too large to copy at each stop, so they are changed in place, and
a checksum in the token shows whether they are still those that its weights were summed from.
"""

import contextlib
import itertools
import operator
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manyclass.compute.lanes import aligned_zeros
from manyclass.core.dask.cluster import Shard
from manyclass.solvers.linear.blocks.groups import (
    Groups,
    first_intercept,
    group_count,
    group_width,
    pace_for,
    solution_of,
    without_rows,
)
from manyclass.solvers.linear.blocks.sheets import HardRows, Sheet, gap_and_gain, positive_sums, stacked
from manyclass.solvers.linear.blocks.storage import Block, Outline
from manyclass.solvers.linear.dual import ascent
from manyclass.solvers.linear.dual.ascent import HARD_RATIO, HARD_ROUNDS
from manyclass.solvers.linear.losses import Softmax
from manyclass.solvers.linear.problem import Design, Problem, Solution
from manyclass.solvers.stopping import Certificate, Stopping
from manyclass.utils import progress

if TYPE_CHECKING:
    from distributed import Future

_WORKERS_A_GROUP = 8  # with more, so many wait that L-BFGS is faster, for all its passes
_TOKENS_A_THREAD = 3  # enough to even out the work; each costs the scheduler two tasks a stop


class _Note(NamedTuple):
    """What a token keeps of its last stop at one worker."""

    found: np.ndarray  # the result of the step that it took there
    checksum: int | None = None  # of the sheets that it left
    revisited: Sequence[tuple[np.ndarray, Sheet]] = ()  # for each block, its hard rows and their new state


class _Token(NamedTuple):
    """What goes round: some groups, and the note of their last stop at each worker."""

    groups: Groups
    notes: list[_Note]


class _Visited(NamedTuple):
    """What a stop has to work on."""

    token: _Token
    place: int
    blocks: Sequence[Block]
    problems: list[Problem]
    sheets: list[Sheet]


_Step = Callable[[_Visited], np.ndarray]
_Stop = tuple[_Token, list[Sheet]]


class _Report(NamedTuple):
    """A token without its weights."""

    intercept: np.ndarray
    imbalance: np.ndarray
    penalty: float
    found: np.ndarray  # summed over the workers


class ReplayDiffers(Exception):
    """The weights are no longer the sum of the duals: a stop ran twice, or another processor rounded differently."""


def suits_ring(problem: Problem, n_workers: int) -> bool:
    return n_workers <= _WORKERS_A_GROUP * group_count(problem)


class RingDual:
    """Provides `BlockDual`."""

    def __init__(self, shards: list[Shard], C: float, seed: int) -> None:
        self._shards, self._C, self._random = shards, C, np.random.default_rng(seed)
        self._profiles = [shard.submit(_profiles) for shard in shards]
        self._tokens: list[Future] = []
        self._stops: dict[tuple[int, int], Future] = {}  # the last of each token at each worker, which has its sheets
        self._last: tuple[Outline, np.ndarray] | None = None

    def solve(self, outline: Outline, stopping: Stopping, patience: int) -> Solution:
        while True:
            with contextlib.suppress(ReplayDiffers):
                self._start(outline)
                outcome = ascent.converge(self._shared, self._sweep, self._certify, stopping, patience)
                weights = np.concatenate([token.result().groups.shared.weights for token in self._tokens])
                solution = solution_of(weights, self._shared.intercept, outline.problem.loss.n_scores, outcome)
                self._last, self._tokens = (outline, solution.intercept), []
                return solution
            self._stops, self._last = {}, None

    def _start(self, outline: Outline) -> None:
        """Share out the groups among tokens, and send each round to sum its weights from the duals."""
        problem, shards, (earlier, intercept) = outline.problem, self._shards, self._last or (None, None)
        intercept, pace = first_intercept(problem, intercept), shards[0].submit(partial(_pace, outline)).result()
        self._outline, self._passes = outline, 0
        self._shared = without_rows(np.empty(0), intercept, np.zeros_like(intercept), pace)
        n_tokens = min(group_count(problem), _TOKENS_A_THREAD * sum(shard.n_threads for shard in shards))
        ends = (group_width(problem) * (np.arange(n_tokens + 1) * group_count(problem) // n_tokens)).tolist()
        self._classes = list(map(slice, ends, ends[1:]))
        self._tokens = [
            shards[self._route(number)[0]].submit(
                partial(_blank, problem, own.start, intercept[own], pace, len(shards))
            )
            for number, own in enumerate(self._classes)
        ]
        self._go_round(partial(_open, self._C, earlier))
        self._reports()

    def _route(self, number: int) -> list[int]:
        """The workers in the order that a token visits them. Tokens start as far apart as they can."""
        n_shards = len(self._shards)
        return np.roll(np.arange(n_shards), -number * max(1, n_shards // len(self._classes))).tolist()

    def _go_round(self, step: _Step) -> None:
        """Send every token once round the workers, to take `step` at each."""
        routes = list(map(self._route, range(len(self._tokens))))
        for turn, (number, route) in itertools.product(range(len(self._shards)), enumerate(routes)):
            place, intercept = route[turn], None if turn else self._shared.intercept[self._classes[number]].copy()
            shard, inputs = self._shards[place], (self._tokens[number], self._stops.get((number, place)))
            stop = shard.submit(partial(_stop, step, self._outline, place, intercept), self._profiles[place], *inputs)
            self._stops[number, place], self._tokens[number] = stop, shard.apply(operator.itemgetter(0), stop)

    def _reports(self) -> list[_Report]:
        """Wait for the tokens, and take over their intercepts."""
        lasts = (self._shards[self._route(number)[-1]] for number in range(len(self._tokens)))
        futures = [shard.apply(_report, token) for shard, token in zip(lasts, self._tokens, strict=True)]
        reports = self._shards[0].client.gather(futures)
        for classes, report in zip(self._classes, reports, strict=True):
            self._shared.intercept[classes], self._shared.imbalance[classes] = report.intercept, report.imbalance
        return reports

    def _sweep(self) -> np.ndarray:
        """Visit every row and revisit the hardest. The gain is less the penalty, for `converge` has no weights."""
        self._passes += 1
        progress.report(f"Fitting on all rows, pass {self._passes}")
        seed, shards = int(self._random.integers(2**31)), self._shards
        self._go_round(partial(_sweep, seed))
        # All tokens' copies are at most a quarter of the rows, and one token's at most half of a worker's.
        ratio = max(HARD_RATIO, 4 * len(self._tokens), 2 * len(shards))
        for number, token in enumerate(self._tokens):
            hard = [
                shard.submit(partial(_hardest, ratio), self._stops[number, place]) for place, shard in enumerate(shards)
            ]
            last = replace(shards[self._route(number)[-1]], parts=hard)
            self._tokens[number] = last.submit(partial(_revisit, self._outline, ratio, seed), token)
        del hard, last  # so that the workers can free the copies
        return np.sum([report.found - (0, report.penalty) for report in self._reports()], axis=0)

    def _certify(self) -> Certificate:
        is_softmax = isinstance(self._outline.problem.loss, Softmax)
        if not is_softmax:
            self._go_round(_sum_positive)
        positives = [None] * len(self._tokens) if is_softmax else [report.found for report in self._reports()]
        self._go_round(partial(_certify, dict(zip((own.start for own in self._classes), positives, strict=True))))
        return Certificate(*np.sum([report.found for report in self._reports()], axis=0).tolist())


def _profiles(blocks: Sequence[Block]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows' norms and fingerprints, which cost as much as a sweep, and so are kept."""
    return [Design(block.rows).profile for block in blocks]


def _pace(outline: Outline, blocks: Sequence[Block]) -> float:
    return pace_for(map(outline.of, blocks))


def _blank(problem: Problem, first: int, intercept: np.ndarray, pace: float, n_shards: int, _: object) -> _Token:
    return _Token(Groups.blank(problem, first, intercept, pace), [_Note(np.zeros(0))] * n_shards)


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


def _copy_of(token: _Token, intercept: np.ndarray | None = None) -> _Token:
    """A copy that a task may change, with a new `intercept` if there is one."""
    first, shared, class_costs = token.groups
    arrays = shared.weights, shared.intercept if intercept is None else intercept, shared.imbalance
    weights, intercept, imbalance = map(_aligned_copy, arrays)
    shared = without_rows(weights, intercept, imbalance, shared.pace)
    return _Token(Groups(first, shared, class_costs.copy()), list(token.notes))


def _checksum(sheets: Iterable[Sheet]) -> int:
    return sum(zlib.crc32(sheet.gains.data) for sheet in sheets)


def _stop(
    step: _Step,
    outline: Outline,
    place: int,
    intercept: np.ndarray | None,
    blocks: Sequence[Block],
    profiles: list[tuple[np.ndarray, np.ndarray]],
    token: _Token,
    last_stop: _Stop | None,
) -> _Stop:
    """Take `step` at one worker, on a copy of the token and on the sheets that its last stop here left."""
    token = _copy_of(token, intercept)
    if last_stop is None:
        sheets = [token.groups.blank_sheet(len(block.codes)) for block in blocks]
    else:
        sheets = [
            Sheet._make(np.require(own, requirements=["ALIGNED", "WRITEABLE"]) for own in sheet)
            for sheet in last_stop[1]
        ]
    if token.notes[place].checksum not in (None, _checksum(sheets)):
        raise ReplayDiffers
    for sheet, changes in zip(sheets, token.notes[place].revisited, strict=False):
        sheet.put(*changes)
    problems = list(map(outline.of, blocks))
    for problem, profile in zip(problems, profiles, strict=True):
        problem.design.profile = profile
    with np.errstate(all="ignore"):  # an overflow shows in the certificate
        token.notes[place] = _Note(step(_Visited(token, place, blocks, problems, sheets)), _checksum(sheets))
    return token, sheets


def _report(token: _Token) -> _Report:
    shared, found = token.groups.shared, np.sum([note.found for note in token.notes], axis=0)
    return _Report(shared.intercept, shared.imbalance, ascent.half_squared_norm(shared.weights), found)


def _open(C: float, earlier: Outline | None, here: _Visited) -> np.ndarray:
    for block, problem, sheet in zip(here.blocks, here.problems, here.sheets, strict=True):
        if before := earlier.of(block) if earlier else None:
            before.design.profile = problem.design.profile
        here.token.groups.open(problem, sheet, C, before)
    return np.zeros(0)


def _sweep(seed: int, here: _Visited) -> np.ndarray:
    random = np.random.default_rng([seed, here.token.groups.first, 1 + here.place])
    for number in random.permutation(len(here.sheets)):
        here.token.groups.sweep(here.problems[number], here.sheets[number], random, is_whole=False)
    return gap_and_gain(here.sheets)


def _repays(ratio: int, hard_gap: float, other_gap: float) -> bool:
    """Whether to revisit one row in `ratio`. The eighth of `ascent` must hold most of the gap, and fewer rows less."""
    return ratio * hard_gap > HARD_RATIO * other_gap


def _hardest(ratio: int, blocks: Sequence[Block], stop: _Stop) -> list[HardRows]:
    """A worker's hardest rows, one in `ratio`, if they are worth revisiting."""
    sheets = stop[1]
    gaps = np.concatenate([sheet.row_gaps for sheet in sheets])
    bar = float(np.quantile(gaps, 1 - 1 / ratio))
    if not _repays(ratio, gaps[gaps > bar].sum(), gaps[gaps <= bar].sum()):
        bar = np.inf
    return [HardRows.over(bar, *page) for page in zip(blocks, sheets, strict=True)]


def _revisit(outline: Outline, ratio: int, seed: int, hard: Sequence[list[HardRows]], token: _Token) -> _Token:
    """Sweep all workers' `hard` rows together, while that repays."""
    token, pieces = _copy_of(token), list(itertools.chain(*hard))
    others = [
        note.found - gap_and_gain(piece.sheet for piece in own) for note, own in zip(token.notes, hard, strict=True)
    ]
    (block, sheet), random = stacked(pieces), np.random.default_rng([seed, token.groups.first, 0])
    problem, other_gap = outline.of(block), sum(gap for gap, _ in others)
    with np.errstate(all="ignore"):
        for _ in range(HARD_ROUNDS):
            if _repays(ratio, sheet.row_gaps.sum(), other_gap):
                token.groups.sweep(problem, sheet, random, is_whole=True)
    changed = sheet.split(len(piece.rows) for piece in pieces)
    for place, own in enumerate(hard):
        revisited = [(piece.rows, next(changed)) for piece in own]
        found = others[place] + gap_and_gain(new for _, new in revisited)
        token.notes[place] = _Note(found, token.notes[place].checksum, revisited)
    return token


def _sum_positive(here: _Visited) -> np.ndarray:
    return positive_sums(here.sheets)


def _certify(positives: dict[int, np.ndarray | None], here: _Visited) -> np.ndarray:
    groups, blocks = here.token.groups, zip(here.problems, here.sheets, strict=True)
    return np.array(groups.certify(blocks, positives[groups.first], len(here.token.notes)))
