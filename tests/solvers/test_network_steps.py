import threading
import time

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from manyclass.solvers.network import trainer as training
from manyclass.solvers.network.memory import AVERAGE, NOW
from manyclass.solvers.network.steps import Examples, take_steps
from manyclass.solvers.network.trainer import NetworkTrainer, Options
from manyclass.utils.threads import OutOfTime, run_all, until, using_threads


def random_examples(n_rows, n_inputs, n_classes):
    random = np.random.default_rng(0)
    cells, features = random.integers(256, size=(n_rows, 3), dtype=np.uint8), random.integers(3, size=n_inputs)
    table = random.normal(size=(n_inputs, 256)).astype("f4")
    labels, weights = random.permutation(n_rows) % n_classes, random.uniform(0.5, 2, n_rows).astype("f4")
    return Examples(cells, features, table, labels, weights, n_classes)


def usual_trainer():
    return NetworkTrainer(random_examples(1000, 70, 5), 1000, Options((128, 100, 128), 0.008, 0.08, 0.1, 255), seed=0)


def state_after(n_steps):
    (trainer := usual_trainer()).advance_to(n_steps)
    return trainer.snapshot()[1]


@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "hidden_sizes", "n_classes"),
    [(40, 5, (20, 7), 4), (3, 1, (1,), 2), (131, 16, (48, 33, 64), 17), (601, 270, (40,), 300)],
)
def test_its_steps_are_those_of_pytorchs_adamw(n_rows, n_inputs, hidden_sizes, n_classes, dropout, monkeypatch):
    examples, runs = random_examples(n_rows, n_inputs, n_classes), []
    trainer = NetworkTrainer(examples, n_rows, Options(hidden_sizes, 0.01, 0.5, dropout, n_rows), seed=0)
    for copy in (NOW, AVERAGE):  # or the first gradients would be zero, but for rounding
        last = trainer._memory.parameters(copy)[-1][0]
        last[:] = np.random.default_rng(1).normal(size=last.shape) / len(last) ** 0.5
    layers = [[torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in own] for own in trainer.layers()]
    scales = torch.ones(n_inputs, dtype=torch.float64, requires_grad=True)
    groups = [([own[0] for own in layers], 0.5), ([own[1] for own in layers], 0), ([scales], 0)]
    adam = torch.optim.AdamW([{"params": own, "weight_decay": decay} for own, decay in groups], 0, (0.9, 0.95), eps=0)
    for own in (part for parts, _ in groups for part in parts):
        adam.state[own] = {"step": torch.tensor(0.0), "exp_avg": 0 * own.detach(), "exp_avg_sq": 0 * own.detach()}
    monkeypatch.setattr(training, "take_steps", lambda *arguments: (runs.append(arguments[5]), take_steps(*arguments)))
    trainer.advance_to(6)  # up to which the running average is the last step

    for step, (rows, starts) in enumerate(zip(runs[0].rows, runs[0].masks, strict=True), 1):
        assert sorted(rows) == list(range(n_rows))
        values = scales * torch.tensor(examples.table[np.arange(n_inputs), examples.cells[rows][:, examples.features]])
        for (matrix, biases), start in zip(layers, starts, strict=False):
            width = -(-len(biases) // 16) * 16
            masks = trainer._memory.array[start : start + n_rows * width].reshape(n_rows, width)[:, : len(biases)]
            values = torch.nn.functional.silu(values @ matrix + biases) * torch.tensor(masks)
        scores, labels = values @ layers[-1][0] + layers[-1][1], torch.tensor(examples.labels[rows])
        weights = torch.tensor(examples.weights[rows] / examples.weights.sum()).double()
        adam.zero_grad()
        (torch.nn.functional.cross_entropy(scores, labels, reduction="none") @ weights).backward()
        for group, factor in zip(adam.param_groups, (1, 1, 5), strict=True):
            group["lr"] = 0.01 * step / 10 * factor
        for state in adam.state.values():  # our epsilon is added to each squared gradient
            state["exp_avg_sq"] += 1e-14 * 0.05 / 0.95
        adam.step()
    layers[0][0] = layers[0][0] * scales[:, None]
    for found, expected in zip(sum(trainer.layers(), ()), (part for own in layers for part in own), strict=True):
        assert_allclose(found, expected.detach(), atol=1e-5)


def test_the_length_of_runs_changes_nothing():
    trainer = usual_trainer()
    for n_steps in (1, 2, 9, 9, 30):
        trainer.advance_to(n_steps)
    assert_array_equal(trainer.snapshot()[1], state_after(30))


@pytest.mark.parametrize("patience", [2**22, 1], ids=["staying", "leaving"])
def test_two_threads_take_the_same_steps_as_one(patience, monkeypatch):
    expected, meeting = state_after(120), threading.Barrier(2, timeout=60)

    def together(*arguments):
        meeting.wait()
        take_steps(*arguments[:-2], patience, arguments[-1])

    monkeypatch.setattr(training, "take_steps", together)
    with using_threads(2):
        assert_array_equal(state_after(120), expected)


def test_a_thread_that_falls_idle_joins_a_later_run(monkeypatch):
    trainer, has_begun, threads = usual_trainer(), threading.Event(), set()

    def noted(*arguments):
        threads.add(threading.get_ident())
        take_steps(*arguments)

    def train():
        trainer.advance_to(10)
        assert len(threads) == 1
        has_begun.set()
        while len(threads) == 1 and trainer.n_steps < 20_000:
            trainer.advance_to(trainer.n_steps + 10)

    monkeypatch.setattr(training, "take_steps", noted)
    with using_threads(2):
        run_all(lambda job: job(), [train, lambda: has_begun.wait(60)])
    assert len(threads) == 2


def test_the_deadline_ends_a_training_between_two_runs(monkeypatch):
    trainer = usual_trainer()
    monkeypatch.setattr(time, "monotonic", lambda: trainer.n_steps)
    with until(1), pytest.raises(OutOfTime):
        trainer.advance_to(10_000)
    assert 1 < trainer.n_steps < 200
