"""A GPU.

Softmax against `torch.optim.LBFGS` and scikit-learn on the same GPU. The targets are 10 and 30 times on 1,280,000
generated rows of 1,024 columns and 1,000 classes, and 5 times the first on Fashion-MNIST. `MANYCLASS_DEVICE=cpu` runs a
small copy of the race, to try its code where there is no GPU.
"""

import os
from functools import partial

import numpy as np
import torch

import manyclass as mc
from benchmarks.data import dense_problem
from benchmarks.generated import embeddings
from benchmarks.harness import best_time
from benchmarks.rows import CannotRun, Row, Side
from benchmarks.solving import TOLERANCE, fastest_peer

_DEVICE = os.environ.get("MANYCLASS_DEVICE", "cuda")
_SHAPE = (20_000, 64, 10) if _DEVICE == "cpu" else (1_280_000, 1024, 1000)


def _objective(X, y, C, fitted):
    coef, intercept = (torch.as_tensor(own, device=_DEVICE).double() for own in fitted)
    blocks = zip(X.split(2**15), y.split(2**15), strict=True)
    loss = sum(
        torch.nn.functional.cross_entropy(a.double() @ coef.T + intercept, b, reduction="sum") for a, b in blocks
    )
    return float(C * loss + 0.5 * coef.square().sum())


def _torch_lbfgs(X, y, C, effort):
    layer = torch.nn.Linear(X.shape[1], int(y.max()) + 1, device=_DEVICE)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(
        layer.parameters(),
        max_iter=effort,
        tolerance_grad=0,
        tolerance_change=0,
        history_size=20,
        line_search_fn="strong_wolfe",
    )

    def value():
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(layer(X), y) + layer.weight.square().sum() / (2 * C * len(y))
        loss.backward()
        return loss

    optimiser.step(value)
    return layer.weight.detach().cpu(), layer.bias.detach().cpu()


def _scikit_learn(X, y, C, effort):
    from sklearn import config_context
    from sklearn.linear_model import LogisticRegression

    with config_context(array_api_dispatch=True):
        model = LogisticRegression(C=C, max_iter=effort, tol=0).fit(X, y)
    return model.coef_.cpu(), model.intercept_.cpu()


def _ours(X, y, C, tol=TOLERANCE):
    model = mc.LogisticRegression(C=C, tol=tol, device=_DEVICE).fit(X, y)
    return model.coef_, model.intercept_


def _race(name, X, y, C, targets):
    X, y = torch.as_tensor(X, dtype=torch.float32, device=_DEVICE), torch.as_tensor(y, device=_DEVICE)
    best = _objective(X, y, C, _ours(X, y, C, 1e-5))

    def is_close(fitted):
        return _objective(X, y, C, fitted) <= best * (1 + TOLERANCE)

    assert is_close(_ours(X, y, C))
    ours, race = best_time(partial(_ours, X, y, C)), f"softmax on {_DEVICE}"
    for (peer, fit), target in zip(
        (("torch.optim.LBFGS", _torch_lbfgs), ("scikit-learn", _scikit_learn)), targets, strict=True
    ):
        found = fastest_peer(f"{name} {peer}", [(peer, partial(fit, X, y, C))], is_close)
        row = Row(name, Side(ours), Side(best_time(found.fit)), peer, job=race)
        yield row.aiming(None if _DEVICE == "cpu" else target)


def run():
    if _DEVICE != "cpu" and not torch.cuda.is_available():
        raise CannotRun("PyTorch finds no GPU")
    torch.backends.cuda.matmul.fp32_precision = "tf32"  # for the peers too
    X, y = map(np.concatenate, zip(*embeddings(*_SHAPE), strict=True))
    yield from _race("{:,} x {:,}, {:,} classes".format(*_SHAPE), X, y, 0.01, (10, 30))
    if _DEVICE != "cpu":
        yield from _race("Fashion-MNIST", *dense_problem("Fashion-MNIST"), 0.1, (5, None))
