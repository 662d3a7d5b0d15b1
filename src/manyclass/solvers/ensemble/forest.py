"""Random forests (Breiman 2001) and extremely randomised trees (Geurts et al. 2006).

A row's sketch is its class as a unit vector, so splits minimise Gini impurity; past eight classes, each tree sees
a random projection of those vectors. A leaf holds the classes' fractions of its weight.
"""

import numpy as np
import scipy.sparse as sp

from manyclass.compute.compile import as_int, compiled
from manyclass.compute.lanes import HALF, element, load_half, store_half
from manyclass.compute.trees import Tree
from manyclass.solvers.ensemble.grower import START, STOP, BinnedRows, Grower, Limits
from manyclass.solvers.ensemble.histogram import MASS
from manyclass.solvers.ensemble.sampling import Sample
from manyclass.utils import progress
from manyclass.utils.threads import Workspaces, checkpoint, run_all


def grow_forest(data: BinnedRows, limits: Limits, n_trees: int, bootstrap: bool, seed: int) -> list[Tree]:
    """Trees whose values are CSR. With `bootstrap`, each has the rows that a bootstrap sample would hold."""
    n_rows, pool = len(data.labels), np.arange(len(data.n_bins))
    chances = -np.expm1(-np.maximum(data.weights, 1)) if bootstrap else np.ones(n_rows, np.float32)
    growers = Workspaces(lambda: Grower(Sample.room_for(n_rows, len(pool)), data.columns, limits))
    random, source = np.random.default_rng(seed), (data.cells, data.labels, data.weights)
    vectors, seeds = _class_vectors(n_trees, data.n_classes, random), random.integers(2**62, size=n_trees).tolist()

    def grow(number: int) -> Tree:
        checkpoint()
        progress.report(f"Growing tree {number + 1:,} of {n_trees:,}")
        with growers.borrowed() as grower:
            sample, seed = grower.sample, seeds[number]
            n_drawn = sample.draw(source, chances, 1.0, seed) or sample.draw(source, chances, 2.0, seed)  # or all
            _sketch_classes(vectors[number], sample.labels[:n_drawn], sample.weights, sample.sketches)
            splits, gains = grower.grow(n_drawn, pool, seed)
            return Tree(splits, gains, *_leaf_values(grower, len(splits) + 1, n_drawn, data.n_classes))

    return run_all(grow, range(n_trees))


def _class_vectors(n_trees: int, n_classes: int, random: np.random.Generator) -> np.ndarray:
    """For each tree and class, its sketch: coordinates in an orthonormal basis of contrasts, and a mass of 1."""
    rank, vectors = min(n_classes - 1, MASS), np.zeros((n_trees, n_classes, HALF), np.float32)
    directions = random.standard_normal((n_trees, n_classes, rank))
    bases = np.linalg.qr(directions - directions.mean(axis=1, keepdims=True))[0]
    vectors[..., :rank], vectors[..., MASS] = bases * ((n_classes - 1) / rank) ** 0.5, 1
    return vectors


@compiled
def _sketch_classes(vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray, sketches: np.ndarray) -> None:
    for row in range(len(labels)):
        store_half(sketches, row * HALF, load_half(vectors, element(labels, row) * HALF) * element(weights, row))


def _leaf_values(grower: Grower, n_leaves: int, n_drawn: int, n_classes: int) -> tuple[sp.csr_array, np.ndarray]:
    values, classes = np.empty(n_drawn, np.float32), np.empty(n_drawn, np.int32)
    offsets, weights = np.zeros(n_leaves + 1, np.int32), np.empty(n_leaves, np.float32)
    sample = grower.sample.labels, grower.sample.weights, grower.rows, grower.leaves
    count = _count_classes(sample, np.zeros(n_classes), (values, classes, offsets, weights))
    return sp.csr_array((values[:count].copy(), classes[:count].copy(), offsets), (n_leaves, n_classes)), weights


@compiled
def _count_classes(sample: tuple[np.ndarray, ...], totals: np.ndarray, out: tuple[np.ndarray, ...]) -> int:
    """Write the leaves' class fractions as CSR, and their weights. Returns the number of entries."""
    (labels, weights, rows, leaves), (values, classes, offsets, leaf_weights), count = sample, out, 0
    for leaf in range(len(leaf_weights)):
        weight = 0.0
        for at in range(as_int(leaves[leaf, START]), as_int(leaves[leaf, STOP])):
            label, own = element(labels, element(rows, at)), element(weights, element(rows, at))
            if totals[label] == 0:
                classes[count] = label
                count += 1
            totals[label] += own
            weight += own
        for at in range(as_int(offsets[leaf]), count):
            values[at], totals[classes[at]] = totals[classes[at]] / weight, 0
        offsets[leaf + 1], leaf_weights[leaf] = count, weight
    return count
