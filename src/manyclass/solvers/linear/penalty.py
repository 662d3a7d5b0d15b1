"""The penalty on the weights, for every loss:

    sum_j factor_j ((1 - l1_ratio) / 2 |W_j|^2 + l1_ratio sum_k min(|W_jk|, cap))

where W_j holds feature j's weight for each score. The grouped form has `min(|W_j|, cap)` in place of the inner sum.
"""

from dataclasses import dataclass

import numpy as np

EVERY_FEATURE = slice(None)


@dataclass(frozen=True)
class Penalty:
    """The penalty, for classification and regression. Methods take the weights of some `features`, a row each."""

    l1_ratio: float = 0.0
    grouped: bool = False
    factors: np.ndarray | None = None
    cap: float | None = None
    reference: int | None = None  # a score whose weights are held at zero
    exempt: np.ndarray | None = None  # shaped like `sizes`: what a stage of the capped penalty spares the L1 part
    min_ridge: np.ndarray | None = None  # for each feature; it keeps weights that bear no penalty finite

    def ridge(self, features: slice | np.ndarray, count: int) -> np.ndarray:
        ridge = (1 - self.l1_ratio) * self._factors(features, count)
        return ridge if self.min_ridge is None else np.maximum(ridge, self.min_ridge[features])

    def thresholds(self, features: slice | np.ndarray, count: int) -> np.ndarray:
        """The L1 part's price, in a shape that broadcasts against `sizes`."""
        prices = self.l1_ratio * self._factors(features, count)[:, None]
        return prices if self.exempt is None else prices * ~self.exempt[features]

    def sizes(self, weights: np.ndarray) -> np.ndarray:
        """What the L1 part measures: each weight, or one length for each feature."""
        return np.sqrt(np.einsum("jk,jk->j", weights, weights))[:, None] if self.grouped else np.abs(weights)

    def value(self, weights: np.ndarray, features: slice | np.ndarray = EVERY_FEATURE) -> float:
        value = 0.5 * self.ridge(features, len(weights)) @ np.einsum("jk,jk->j", weights, weights)
        if self.l1_ratio:
            sizes = self.sizes(weights) if self.cap is None else np.minimum(self.sizes(weights), self.cap)
            value += (self.thresholds(features, len(weights)) * sizes).sum()
        return float(value)

    def best_shifts(self, weights: np.ndarray) -> np.ndarray:
        """What to take from all of a feature's weights so that its penalty is least. A softmax does not notice."""
        if self.grouped:
            return weights.mean(axis=1)
        # The least lies at a weight, or at the stationary point of a piece between two; it is the median of both sets.
        count, ratio = weights.shape[1], min(self.l1_ratio, 1 - 1e-15)
        stationary = weights.mean(axis=1, keepdims=True) * (self.l1_ratio < 1)
        stationary = stationary + ratio / (1 - ratio) * (count - 2 * np.arange(count + 1)) / count
        return np.partition(np.hstack([weights, stationary]), count, axis=1)[:, count]

    def _factors(self, features: slice | np.ndarray, count: int) -> np.ndarray:
        return np.ones(count) if self.factors is None else self.factors[features]
