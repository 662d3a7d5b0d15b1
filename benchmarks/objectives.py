"""What the linear solvers minimise, and how well they classify, from any library's fitted weights."""

import numpy as np
from scipy.special import logsumexp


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


def linear_accuracy(X, y, model) -> float:
    return np.mean((X @ model.coef_.T + getattr(model, "intercept_", 0)).argmax(axis=1) == y)
