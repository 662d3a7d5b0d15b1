"""Boosting rows that lie in parts, on a disk or a cluster, each part beside its scores.

A stage takes three passes: the parts draw each tree's sample, sum the gradients in its leaves, and add the trees to
their scores. In between, the splits are found. A sample that fits this process is brought here, to the grower. A larger
one stays in the parts, and only their histograms are summed, which takes a round for each level of the tree.
"""

import math
import operator
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from manyclass.compute.binning import as_tiles
from manyclass.compute.lanes import HALF, aligned_zeros, padded
from manyclass.compute.trees import JoinedTrees, Tree
from manyclass.solvers.ensemble.boosting import Booster, Grown, Options, Plan
from manyclass.solvers.ensemble.grower import Columns, Grower
from manyclass.solvers.ensemble.objective import Drawn, sum_leaves
from manyclass.solvers.ensemble.sampling import Sample, most_drawn, padded_cells
from manyclass.solvers.ensemble.scored_rows import Draw, ScoredRows
from manyclass.solvers.ensemble.summed_growth import SummedGrowth
from manyclass.solvers.ensemble.summed_histograms import NodeSums, Request, histogram_bytes, leaves_of
from manyclass.utils.parts import DiskParts, Parts, of_each
from manyclass.utils.threads import run_all

_Splits = tuple[np.ndarray, np.ndarray]  # and their gains
_SAMPLE_ROW_BYTES = 4 * HALF + 20  # beside the bins: a sketch, a number, a label, a weight, and the grower's two places
_BLOCK_BYTES, _BLOCKS_IN_ROOM = 2**24, 6  # of a file's parts, once they are merged
_SPARE_ROWS = 8  # `draw_rows` reads on past the last, and a part that is sent elsewhere loses its padding


class BinnedPart(NamedTuple):
    """Rows, of which the first `n_trained` are learnt from. They are numbered from `first_row`, as in `ScoredRows`."""

    cells: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_trained: int
    first_row: int


class Quota(NamedTuple):
    """Where boosting ends at the latest: at a time by `time.monotonic`, or when its trees have so many leaves."""

    deadline: float = math.inf
    n_leaves: float = math.inf


class PartsBooster(Booster):
    """It takes `BinnedPart`s, and holds samples or histograms of at most `room` bytes."""

    was_late = was_full = False  # whether it has ever met either limit of its `quota`

    def __init__(self, parts: Parts, columns: Columns, n_classes: int, options: Options, seed: int, room: int) -> None:
        totals = of_each(parts, partial(_class_totals, n_classes), operator.add)
        (self.n_trained, self.n_held), weights = totals[0].sum(axis=1).astype(int).tolist(), totals[1]
        super().__init__(columns, weights[0], self.n_trained, options, seed)
        self._mean_weight, self._total_weight = float(weights[0].sum() / self.n_trained), float(weights.sum())
        self._on_disk, self._room, self.quota = isinstance(parts, DiskParts), room, Quota()
        start, self._with_held = partial(_scored, self._baseline), False
        if isinstance(parts, DiskParts):  # small parts are merged, since each costs time in every pass
            n_bytes = (self.n_trained + self.n_held) * (len(columns.n_bins) + self._baseline.nbytes + 12)
            step = max(len(parts) * min(_BLOCK_BYTES, room // _BLOCKS_IN_ROOM) // n_bytes, 1)
            groups = [range(len(parts))[first : first + step] for first in range(0, len(parts), step)]
            self._parts: Parts = replace(parts, places=groups, load=lambda own: _merged([*parts.at(own)])).mapped(start)
            parts.release()
        else:
            self._parts = parts.mapped(start)
        self._update([])

    @property
    def n_leaves(self) -> int:
        return sum(len(tree.weights) for tree in self._trees)

    def _may_go_on(self) -> bool:
        is_late, is_full = time.monotonic() >= self.quota.deadline, self.n_leaves >= self.quota.n_leaves
        self.was_late, self.was_full = self.was_late or is_late, self.was_full or is_full
        return not (self._trees and (is_late or is_full))

    def _train_on_all(self) -> None:
        self._with_held, self._n_trained = True, self.n_trained + self.n_held
        self._mean_weight = self._total_weight / self._n_trained

    def _held_out_loss(self, temperature: float) -> float:
        if temperature == 1:
            return self._loss
        return float(np.divide(*of_each(self._parts, partial(_loss, temperature, self._baseline), operator.add)))

    def _add(self, trees: list[Tree]) -> None:
        self._update(trees, renews=False)

    def _update(self, trees: list[Tree], renews: bool = True) -> None:
        """A file's scores change in place. A worker's are copied, since Dask may run a task again."""
        advance = partial(_advance, JoinedTrees.of(trees) if trees else None, renews)
        measure = partial(_measures, self._with_held, self._baseline)
        if self._on_disk:
            importance, loss, weight = of_each(self._parts, lambda rows: measure(advance(rows)), operator.add)
        else:
            self._parts = self._parts.mapped(partial(_on_copy, advance))
            if not renews:
                return
            importance, loss, weight = of_each(self._parts, measure, operator.add)
        self._mean_importance, self._loss = float(importance / self._n_trained), float(loss / (weight or 1))

    def _grow(self, plans: list[Plan]) -> list[Grown]:
        max_drawn = most_drawn(min(plans[0].draw.scale * self._mean_importance, 1) * self._n_trained)
        if at_once := self._samples_in_room(max_drawn):
            found = run_all(partial(self._splits_of_sample, max_drawn), plans, at_once)
        else:
            found = self._splits_of_histograms(plans)
        trees = [(plan.draw, splits) for plan, (splits, _) in zip(plans, found, strict=True)]
        totals = self._parts.reduced(partial(_leaf_sums, trees, self._n_classes, self._with_held), _added)
        grown = []
        for plan, (splits, gains), sums, weights in zip(plans, found, totals[::2], totals[1::2], strict=True):
            grown.append(self._with_steps(splits, gains, sums, weights, plan.rate))
        return grown

    def _samples_in_room(self, n_rows: int) -> int:
        return self._room // (n_rows * (len(self._columns.n_bins) + _SAMPLE_ROW_BYTES))

    def _splits_of_sample(self, max_drawn: int, plan: Plan) -> _Splits:
        work = partial(_samples, plan.draw, max_drawn, self._with_held)
        sample = _joined(self._parts.reduced(work, operator.add, is_large=True))
        grower = Grower(sample, self._columns, self._options.limits)
        return grower.grow(len(sample.labels), plan.pool, plan.draw.seed, plan.n_leaves)

    def _splits_of_histograms(self, plans: list[Plan]) -> list[_Splits]:
        limits = self._options.limits
        growths = [SummedGrowth(plan, self._columns, limits) for plan in plans]
        max_nodes = max(self._room // (len(plans) * histogram_bytes(limits.max_features)), 1)
        samples = self._parts.mapped(partial(_sample_for_each, [plan.draw for plan in plans], self._with_held))
        while requests := {at: own for at, growth in enumerate(growths) if (own := growth.request(max_nodes))}:
            answers = samples.reduced(partial(_histograms, requests), _joined_sums, is_large=self._on_disk)
            for at, request in requests.items():
                growths[at].learn(request, answers.pop(at))
        if isinstance(samples, DiskParts):
            samples.release()
        return [growth.result() for growth in growths]


def _class_totals(n_classes: int, part: BinnedPart) -> np.ndarray:
    """The rows and the weight of each class, among those that are learnt from and the others: (2, 2, n_classes)."""
    codes = part.labels + n_classes * (np.arange(len(part.labels)) >= part.n_trained)
    return np.array([np.bincount(codes, own, 2 * n_classes) for own in (None, part.weights)]).reshape(2, 2, -1)


def _scored(baseline: np.ndarray, part: BinnedPart) -> ScoredRows:
    cells = padded_cells(len(part.labels) + _SPARE_ROWS, part.cells.shape[1])
    cells[: len(part.labels), : part.cells.shape[1]] = part.cells
    return ScoredRows.of(cells, *part[1:], baseline)


def _merged(parts: Sequence[BinnedPart]) -> BinnedPart:
    pieces = [[own[: part.n_trained] for own in part[:3]] for part in parts]
    pieces += [[own[part.n_trained :] for own in part[:3]] for part in parts]
    cells, labels, weights = map(np.concatenate, zip(*pieces, strict=True))
    return BinnedPart(cells, labels, weights, sum(part.n_trained for part in parts), parts[0].first_row)


def _learning(rows: ScoredRows, with_held: bool) -> ScoredRows:
    return rows._replace(n_trained=len(rows.labels)) if with_held else rows


def _advance(trees: JoinedTrees | None, renews: bool, rows: ScoredRows) -> ScoredRows:
    if trees:
        trees.add_to(rows.scores, as_tiles(rows.cells[: len(rows.labels)]))
    if renews:
        rows.renew_importances(slice(None))
    return rows


def _on_copy(advance: partial[ScoredRows], rows: ScoredRows) -> ScoredRows:
    return advance(rows._replace(scores=rows.scores.copy(), importances=rows.importances.copy()))


def _loss(temperature: float, baseline: np.ndarray, rows: ScoredRows) -> np.ndarray:
    return rows.held_out_loss(temperature, baseline)


def _measures(with_held: bool, baseline: np.ndarray, rows: ScoredRows) -> np.ndarray:
    """The sums of the importances, of the held-out rows' losses, and of their weights."""
    rows = _learning(rows, with_held)
    return np.array([rows.importances[: rows.n_trained].sum(), *rows.held_out_loss(1, baseline)])


def _drawn(rows: ScoredRows, how: Draw, room: Sample | None = None) -> tuple[Sample, Drawn]:
    """A part's sample, in `room` if that is given, and its probabilities."""
    size = most_drawn(min(how.scale * float(rows.importances[: rows.n_trained].sum()), rows.n_trained))
    sample = Sample.room_for(size, rows.cells.shape[1]) if room is None else room.take(slice(size))
    count = rows.draw(how, sample, scored := rows.with_odds(sample)) if len(sample.labels) else 0
    return sample.take(slice(count)), scored


def _samples(how: Draw, max_drawn: int, with_held: bool, parts: Iterable[ScoredRows]) -> list[Sample]:
    """One sample of all these parts. They write it in place, so that it is never held twice."""
    whole, count = None, 0
    for rows in parts:
        whole = whole or Sample.room_for(max_drawn, rows.cells.shape[1])
        count += len(_drawn(_learning(rows, with_held), how, whole.take(slice(count, None)))[0].labels)
    return [whole.take(slice(count))] if whole else []


def _joined(samples: list[Sample]) -> Sample:
    return samples[0] if len(samples) == 1 else Sample(*map(np.concatenate, zip(*samples, strict=True)))


def _sample_for_each(draws: list[Draw], with_held: bool, rows: ScoredRows) -> list[Sample]:
    return [_drawn(_learning(rows, with_held), how)[0] for how in draws]


def _histograms(requests: dict[int, Request], parts: Iterable[list[Sample]]) -> dict[int, NodeSums]:
    """The answer to each tree's request, summed over these parts' samples."""
    answers = {at: NodeSums(request) for at, request in requests.items()}
    for samples in parts:
        run_all(lambda pair: answers[pair[0]].add(requests[pair[0]], pair[1]), [(at, samples[at]) for at in requests])
    return answers


def _joined_sums(one: dict[int, NodeSums], other: dict[int, NodeSums]) -> dict[int, NodeSums]:
    return {at: own.joined(other[at]) for at, own in one.items()}


def _leaf_sums(
    trees: list[tuple[Draw, np.ndarray]], n_classes: int, with_held: bool, parts: Iterable[ScoredRows]
) -> list[np.ndarray]:
    """For each tree in turn, its leaves' sums and then their weights. Drawing the samples again spares keeping them."""
    sums = [aligned_zeros(3, len(splits) + 1, padded(n_classes)) for _, splits in trees]
    weights = [np.zeros(len(splits) + 1, np.float32) for _, splits in trees]
    for rows in parts:
        for (how, splits), own_sums, own_weights in zip(trees, sums, weights, strict=True):
            sample, scored = _drawn(_learning(rows, with_held), how)
            sum_leaves(scored, *leaves_of(sample.cells, splits), own_sums, added := np.empty_like(own_weights))
            own_weights += added
    return [own for pair in zip(sums, weights, strict=True) for own in pair]


def _added(one: list[np.ndarray], other: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(np.add, one, other))
