"""A table's features as a function of its raw matrix, worked out once, for single rows and for export."""

import numpy as np

from manyclass.features.tabular.date_encoders import CYCLES, Cyclic
from manyclass.features.tabular.encoders import Category, Scaled, standardized
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import raw_width


class FeatureMap:
    """For a table of numbers, truth values, dates and categories. Each column's value lies at its `places` in the raw
    matrix, before any cycles.

    Feature j comes from the raw column `sources[j]`. It is that value standardised if it `is_scaled`, its flag for
    being missing if it `is_missing_flag`, and otherwise the flag for `levels[j]`. It is multiplied by `factors[j]`.
    """

    def __init__(self, features: TableEncoder) -> None:
        encoders, width = features.encoders_, features.width
        *self.places, self.raw_width = np.cumsum([0, *map(raw_width, encoders)]).tolist()
        self.sources, self.levels = np.zeros(width, np.int64), np.full(width, np.nan)
        self.means, self.scales, self.factors = np.zeros(width), np.ones(width), np.ones(width, np.float32)
        self.is_scaled, self.is_missing_flag = np.zeros((2, width), bool)
        for (encoder, block), place in zip(features.blocks, self.places, strict=True):
            self.sources[block], at = place, block.start
            if isinstance(encoder, Category):
                self.levels[block] = np.arange(len(encoder.levels))
                continue
            assert isinstance(encoder, Scaled)
            self.is_scaled[at], self.means[at], self.scales[at] = True, encoder.mean, encoder.scale
            self.factors[block] = features.number_weight_ if features.is_sparse_ else 1
            self.is_missing_flag[at + 1 : (at := at + 1 + encoder.has_missing)] = True
            for source, unit in enumerate(encoder.units if isinstance(encoder, Cyclic) else (), place + 1):
                flags = slice(at, at := at + len(CYCLES[unit]))
                self.sources[flags], self.levels[flags] = source, CYCLES[unit]

    @staticmethod
    def suits(features: TableEncoder) -> bool:
        return all(isinstance(encoder, Scaled | Category) for encoder in features.encoders_)

    def features_of(self, raw: np.ndarray) -> np.ndarray:
        """What `TableEncoder.encode` gives for the same rows, as a dense array."""
        values = raw.take(self.sources, axis=1)
        flags = (values == self.levels) | (np.isnan(values) & self.is_missing_flag)
        scaled = np.where(self.is_scaled, standardized(values, self.means, self.scales), flags)
        return scaled.astype(np.float32) * self.factors
