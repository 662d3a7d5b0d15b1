"""A network in training: its first weights, its batches and rates, and runs of steps on one or two threads."""

from functools import partial
from typing import NamedTuple

import numpy as np

from manyclass.compute.lanes import NO_CLASS
from manyclass.compute.phases import new_board
from manyclass.solvers.network.memory import AVERAGE, N_MASKS, N_STRIPES, NOW, Memory
from manyclass.solvers.network.steps import MOMENTUM, SQUARE_MOMENTUM, Examples, Run, take_steps
from manyclass.utils.threads import run_all, slices

_WARM_UP = 10  # steps
_AVERAGED = 0.15  # about this last fraction of the steps

_MIN_SPLIT_ROWS = 128  # a smaller batch is one stripe
# Work is counted in parameters times rows, of which a thread does some 30,000 in a microsecond.
_RUN_WORK, _RUN_ROWS = 2**30, 2**16  # at most, between two looks at Ctrl-C, the deadline and the idle threads
_MIN_SHARED_STEP, _MIN_SHARED_RUN = 2**21, 2**25  # less work does not repay a second thread
_MIN_PATIENCE = 2**22  # looks at the board: about a millisecond


class Options(NamedTuple):
    hidden_sizes: tuple[int, ...]
    rate: float
    weight_decay: float
    dropout: float
    batch_size: int


Snapshot = tuple[int, np.ndarray]


class NetworkTrainer:
    """Takes steps on the first `n_trained` rows. Hidden layers are padded with units whose weights stay zero."""

    def __init__(self, examples: Examples, n_trained: int, options: Options, seed: int) -> None:
        self._examples, self._options, self._random, self.n_steps = examples, options, np.random.default_rng(seed), 0
        self.batch_size = min(options.batch_size, n_trained)
        sizes = [len(examples.features), *options.hidden_sizes, examples.n_classes]
        self._stripe_rows = self.batch_size if self.batch_size < _MIN_SPLIT_ROWS else -(-self.batch_size // N_STRIPES)
        memory = self._memory = Memory(sizes, self._stripe_rows)
        memory.biases(NOW, 0)[: sizes[0]], memory.biases(NOW, -1)[:] = 1, NO_CLASS
        *hidden, (_, biases) = memory.parameters(NOW)
        for weights, _ in hidden:
            weights[:] = self._random.standard_normal(weights.shape, np.float32) / len(weights) ** 0.5
        priors = np.bincount(examples.labels[:n_trained], examples.weights[:n_trained], examples.n_classes)
        biases[:] = np.log(priors / priors.sum() + 1e-9)
        memory.copies[AVERAGE] = memory.copies[NOW]
        masks = memory.array[memory.masks_start :]
        masks[:] = (self._random.random(len(masks), np.float32) >= options.dropout) / np.float32(1 - options.dropout)
        self.train_on(n_trained)

    def train_on(self, n_rows: int) -> None:
        """Draw all further batches from the first `n_rows`."""
        self._n_trained, self._queue = n_rows, np.zeros(0, np.int64)
        self._row_factor = 1 / self.batch_size / float(self._examples.weights[:n_rows].mean(dtype=np.float64))

    def advance_to(self, n_steps: int) -> None:
        """Go on to this many steps in all. Each run of steps takes a second thread, if one is idle as it starts."""
        memory, work = self._memory, self.batch_size * self._memory.n_parameters
        fixed = memory.array, memory.layers, memory.n_parameters, self._stripe_rows, self._examples
        is_shared = self._stripe_rows < self.batch_size and work >= _MIN_SHARED_STEP
        longest, patience = min(_RUN_WORK // work, _RUN_ROWS // self.batch_size), max(_MIN_PATIENCE, work // 32)
        for run in slices(n_steps - self.n_steps, longest):
            count = run.stop - run.start
            n_threads = N_STRIPES if is_shared and count * work >= _MIN_SHARED_RUN else 1
            run_all(partial(take_steps, *fixed, self._plan(count), new_board(N_STRIPES), patience), range(n_threads))
            self.n_steps += count

    def snapshot(self) -> Snapshot:
        """What `restore` needs to return to this step."""
        return self.n_steps, self._memory.copies.copy()

    def restore(self, snapshot: Snapshot) -> None:
        self.n_steps, self._memory.copies[:] = snapshot

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The averaged weights and biases of each layer, with the scales folded into the first."""
        layers = [(weights.copy(), biases.copy()) for weights, biases in self._memory.parameters(AVERAGE)]
        first = layers[0][0]
        first *= self._memory.biases(AVERAGE, 0)[: len(first), None]
        return layers

    def _plan(self, n_steps: int) -> Run:
        """Draw the next steps' batches and dropout, and work out their rates."""
        batches, starts, size, left = [], [], self.batch_size, n_steps
        while left:
            if len(self._queue) < size:
                self._queue = np.r_[self._queue, self._random.permutation(self._n_trained)]
            count = min(left, len(self._queue) // size)
            batches.append(self._queue[: count * size].reshape(count, size))
            starts.append(self._random.integers(N_MASKS, size=(count, len(self._options.hidden_sizes))))
            self._queue, left = self._queue[count * size :], left - count
        rows, step = np.concatenate(batches), self.n_steps + np.arange(1, n_steps + 1)
        rate = self._options.rate * np.minimum(step / _WARM_UP, 1)
        length = rate * (1 - SQUARE_MOMENTUM**step) ** 0.5 / (1 - MOMENTUM**step)
        retained, newness = np.maximum(1 - rate * self._options.weight_decay, 0), np.minimum(1 / (_AVERAGED * step), 1)
        masks = self._memory.masks_start + np.concatenate(starts)
        return Run(rows, masks, np.column_stack([length, retained, newness]), self._row_factor)
