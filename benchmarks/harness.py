"""Timing, objectives, and the search for a peer's best setting."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

TOLERANCE = 1e-3
_ENOUGH_SECONDS = 4.0


@dataclass
class Row:
    race: str
    data: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: ": met", False: ": **missed**", None: ""}[self.met]
        return f"| {self.race} | {self.data} | {self.ours} | {self.peer} | {self.result} | {self.target}{verdict} |"


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.01 else f"{1000 * value:.2g} ms"


def speed_row(race: str, data: str, ours: float, peer: float, peer_name: str, target: float | None) -> Row:
    goal, met = ("", None) if target is None else (f"{target:g}x", bool(peer / ours >= target))
    return Row(race, data, seconds(ours), f"{seconds(peer)} ({peer_name})", f"{peer / ours:.1f}x", goal, met)


def lower_bound_row(race: str, data: str, ours: float, peer: float, peer_name: str, target: float) -> Row:
    """For a peer that was stopped short of the tolerance."""
    spent, ratio = f"over {seconds(peer)} ({peer_name})", peer / ours
    return Row(race, data, seconds(ours), spent, f"over {ratio:.0f}x", f"{target:g}x", ratio >= target)


def accuracy_row(race: str, data: str, ours: float, peer: float) -> Row:
    return Row(
        f"{race}: accuracy", data, f"{ours:.2%}", f"{peer:.2%}", "", "within 0.2 points", bool(ours >= peer - 0.002)
    )


def timed(work: Callable):
    started = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # peers are stopped early on purpose
        warnings.filterwarnings("ignore", "(?i).*line search")  # or run on until rounding stops them
        result = work()
    return time.perf_counter() - started, result


def in_turns(*works: Callable, most_rounds: int = 15, enough_seconds: float = 12.0) -> list[float]:
    """The least time of each in two or more rounds. Taking turns lets a busy spell on the machine slow all alike."""
    rounds = []
    while len(rounds) < 2 or (len(rounds) < most_rounds and np.sum(rounds) < enough_seconds):
        rounds.append([timed(work)[0] for work in works])
    return np.min(rounds, axis=0).tolist()


def best_time(work: Callable) -> float:
    """The least of two to five runs. The first may compile or warm a cache."""
    return in_turns(work, most_rounds=5, enough_seconds=_ENOUGH_SECONDS)[0]


def softmax_objective(X, y, C, model) -> float:
    coef = model.coef_.astype(np.float64)
    scores = X @ coef.T + model.intercept_
    penalty = 0.5 * (1 - model.l1_ratio) * (coef**2).sum() + model.l1_ratio * np.abs(coef).sum()
    return penalty + C * (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()


def hinge_objective(X, y, C, model) -> float:
    coef = model.coef_.astype(np.float64)
    signs = np.where(y[:, None] == np.arange(len(coef)), 1, -1)
    return 0.5 * (coef**2).sum() + C * (np.maximum(1 - signs * (X @ coef.T), 0) ** 2).sum()


def margin_objective(X, y, model) -> float:
    """At C = 1."""
    coef, own = model.coef_.astype(np.float64), y[:, None] == np.arange(len(model.coef_))
    scores = X @ coef.T
    shortfalls = np.maximum(1 + scores - scores[own][:, None], 0) * ~own
    return 0.5 * (coef**2).sum() + (shortfalls if model.multi_class == "weston_watkins" else shortfalls.max(1)).sum()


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


def fastest_peer(peers: Iterable[tuple[str, Callable]], is_close: Callable) -> tuple[Callable, str]:
    """Each peer is a function of its effort, a whole number. It gets the least effort that suffices, in hindsight."""
    best_seconds, best = np.inf, None
    for name, fit in peers:
        if found := _least_effort(fit, is_close, time_to_beat=best_seconds):
            effort, elapsed = found
            if elapsed < _ENOUGH_SECONDS:
                elapsed = min(elapsed, best_time(partial(fit, effort)))
            if elapsed < best_seconds:
                best_seconds, best = elapsed, (partial(fit, effort), name)
    assert best, "no peer reached the tolerance"
    return best


def _least_effort(fit: Callable, is_close: Callable, time_to_beat: float) -> tuple[int, float] | None:
    """Found to within a tenth, with its time. None once too little effort is already too slow."""
    failing, passing, effort = 0, None, 4
    while passing is None or passing[0] - failing > max(1, passing[0] // 10):
        elapsed, model = timed(partial(fit, effort))
        if is_close(model):
            passing = effort, elapsed
        elif elapsed > time_to_beat or effort > 4000:
            return None
        else:
            failing = effort
        growth = np.clip(1.2 * time_to_beat / elapsed, 1.3, 2 if np.isinf(time_to_beat) else 16)
        effort = int(growth * effort) if passing is None else (failing + passing[0]) // 2
    return passing
