"""What a network is told of each binned feature.

A number gives its distance from the median in interquartile ranges, smoothly clipped, so that no outlier or skew can
swamp the rest. Where columns are few, it also gives a ramp between each two deciles (Gorishniy, Rubachev and Babenko
2022), with which a network learns steps and codes as easily as a tree. A category gives a flag for each value.
"""

import numpy as np

from manyclass.models.ensemble.dataset import BinnedDataset
from manyclass.models.network.model import UNIT, Inputs

_RAMPS, MAX_RAMPS, _RAMP_HEIGHT = 10, 400, 0.7  # for each number; and in all
MIN_RAMPS = 4
_CLIP = 3.0
_BINS = np.arange(256)


def fit_inputs(data: BinnedDataset) -> Inputs:
    """The inputs for the rows' features, centred on the rows that are learnt from."""
    rows, binning, trained = data.rows, data.binning, slice(data.n_trained)
    n_numbers = int(np.sum(~rows.is_categorical & (binning.n_bins > 2) & ~data.is_word))
    n_ramps = min(_RAMPS, MAX_RAMPS // max(n_numbers, 1))
    features, tables, weights = [], [], rows.weights[trained].astype(np.float64)
    for feature, (edges, _) in enumerate(binning.cuts):
        shares = np.bincount(rows.cells[trained, feature], weights, len(_BINS)) / weights.sum()
        if rows.is_categorical[feature]:
            table = (np.flatnonzero(shares)[:, None] == _BINS).astype(np.float64)
        else:
            table = _of_number(edges, shares, 0 if data.is_word[feature] or n_ramps < MIN_RAMPS else n_ramps)
        table -= (table @ shares)[:, None]
        table[:, 0] *= shares[0] > 0  # a missing or new value is average, unless training had such
        tables.append(np.rint(UNIT * table).astype(np.int16))
        features += [feature] * len(table)
    return Inputs(binning, np.array(features, np.int64), np.vstack(tables))


def _of_number(edges: np.ndarray, shares: np.ndarray, n_ramps: int) -> np.ndarray:
    """Each input's value in each bin. Bin 0 has the missing values, and `shares` are those of the rows in each."""
    centres = _centres(edges)
    levels = np.r_[0.25, 0.5, 0.75, np.linspace(0, 1, n_ramps + 1)] * (1 - shares[0])
    places = np.searchsorted(np.cumsum(shares[1 : len(centres) + 1]), levels - 1e-7).clip(max=len(centres) - 1)
    low, median, high = centres[places[:3]]
    scaled = ((centres - median) / ((high - low) or np.ptp(centres) / 2 or 1)).clip(-1e6, 1e6)
    inputs = [scaled / np.hypot(1, scaled / _CLIP)]
    if len(knots := np.unique(scaled[places[3:]])) > 2:
        inputs += list(_RAMP_HEIGHT * ((scaled - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1))
    table = np.array(inputs)[:, np.r_[places[1], _BINS[:-1].clip(max=len(centres) - 1)]]
    return np.vstack([table, _BINS == 0]) if shares[0] else table


def _centres(edges: np.ndarray) -> np.ndarray:
    """A value for each bin. The outer ones are taken to be as wide as their neighbours."""
    if len(edges) < 2:
        return np.arange(len(edges) + 1.0)
    edges = edges - edges[len(edges) // 2]
    edges = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    return (edges[1:] + edges[:-1]) / 2
