"""A network in training, counted in epochs: looking at held-out rows, going back to the best look, and going on."""

import math

import numpy as np

from manyclass.calibration.temperature import fit_temperature
from manyclass.compute.softmax import softmax
from manyclass.core.outcomes import Outcomes
from manyclass.model_selection.stages import Schedule, best_stage
from manyclass.models.ensemble.dataset import BinnedDataset
from manyclass.models.network.inputs import fit_inputs
from manyclass.models.network.model import UNIT, Layer, forward
from manyclass.solvers.network.steps import Examples
from manyclass.solvers.network.trainer import NetworkTrainer, Options, Snapshot
from manyclass.utils import progress
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import map_blocks

FURTHER = 0.25  # of the epochs so far, once the held-out rows join in
_BLOCK_ROWS = 1024


class Training:
    """Trains on the first rows of `data`, and holds out the others. Provides `StagedFit`."""

    def __init__(self, data: BinnedDataset, options: Options, seed: int) -> None:
        self.inputs, self.n_epochs, self._temperature = fit_inputs(data), 0, 1.0
        rows, self._codes, self._n_trained = data.rows, data.codes, data.n_trained
        sizes = np.array([len(self.inputs.features), *options.hidden_sizes, rows.n_classes], np.float64)
        n_bytes = 300 * sizes[1:] @ sizes[:-1] + 16 * min(options.batch_size, len(rows.labels)) * sizes.sum()
        check_memory(n_bytes, f"A network with layers of {options.hidden_sizes}", "Use smaller layers or batches.")
        table = np.multiply(self.inputs.table, np.float32(1 / UNIT), order="C")
        self._rows = Examples(rows.cells, self.inputs.features, table, rows.labels, rows.weights, rows.n_classes)
        self._trainer = NetworkTrainer(self._rows, data.n_trained, options, seed)
        self._scored, self._places = rows.cells[data.n_trained :], data.held_out_places
        self._snapshots: dict[int, Snapshot] = {}

    def advance_to(self, n_epochs: int) -> None:
        trainer, start = self._trainer, self._trainer.n_steps
        for count in range(1, 1 + n_epochs - self.n_epochs):
            progress.report(f"Training a network: epoch {self.n_epochs + count:,}")
            trainer.advance_to(start + math.ceil(count * self._n_trained / trainer.batch_size))
        self.n_epochs = n_epochs

    def layers(self) -> list[Layer]:
        """The layers so far, with the classes in the dataset's order."""
        *hidden, last = self._trainer.layers()
        scaled = (own.take(self._codes, axis=-1) / np.float32(self._temperature) for own in last)
        return [*(Layer(*own) for own in hidden), Layer(*scaled)]

    def scores_after(self, n_steps: int) -> np.ndarray:
        self.advance_to(n_steps)
        self._snapshots[n_steps], layers = self._trainer.snapshot(), self.layers()
        scores = np.empty((len(self._scored), len(self._codes)), np.float32)

        def fill(block: slice) -> None:
            scores[block] = forward(self._rows.inputs(self._scored[block]), layers)

        map_blocks(fill, len(scores), _BLOCK_ROWS)
        return scores[self._places]

    def remembers(self, n_epochs: int) -> bool:
        return n_epochs in self._snapshots

    def learn_held_out(self, best: int, n_epochs: int) -> None:
        """Go back to the look after `best` epochs, and from there on to `n_epochs` with all rows."""
        self._trainer.restore(self._snapshots[best])
        self.n_epochs, self._n_trained, self._snapshots = best, len(self._rows.labels), {}
        self._trainer.train_on(self._n_trained)
        self.advance_to(n_epochs)

    def stop_early(self, schedule: Schedule, blind_loss: float) -> None:
        """Train to the least calibrated loss, and then a little further with the held-out rows too."""
        held = slice(self._n_trained, None)
        labels, weights = np.argsort(self._codes)[self._rows.labels[held]], self._rows.weights[held].astype(np.float64)

        def look(n_epochs: int) -> tuple[float, tuple[int, float]]:
            temperature = fit_temperature(scores := self.scores_after(n_epochs), labels, weights)
            return Outcomes.of(labels, softmax(scores, temperature), weights).log_loss(), (n_epochs, temperature)

        best, temperature = best_stage(
            look, schedule._replace(last=int(schedule.last / (1 + FURTHER)) or 1), blind_loss
        )
        self._temperature = float(np.clip(temperature, 0.5, 4))
        self.learn_held_out(best, min(math.ceil((1 + FURTHER) * best), schedule.last))
