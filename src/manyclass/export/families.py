"""The scores of each family that the automatic choice can pick."""

from collections.abc import Callable
from functools import cache, singledispatch
from itertools import combinations_with_replacement

import numpy as np

from manyclass.calibration.pairs import MIN_PROBABILITY, pairs_of
from manyclass.calibration.sigmoids import PairSigmoids, own_pairs
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.distance.nearest import suits_tree
from manyclass.compute.sparse import Matrix, is_sparse, transpose
from manyclass.export.graph import Tensor
from manyclass.export.operations import (
    expit,
    hstack,
    in_groups,
    looked_up,
    narrowed,
    product,
    repeated,
    solved,
    squared_distances,
    summed_rows,
    top,
    where,
)
from manyclass.export.trees import bins_of, ensemble_scores, tree_leaves
from manyclass.meta.blend.model import MAX_LOG_ODDS, Blend
from manyclass.meta.hierarchical.model import FORK_TEMPERATURE, HierarchicalModel
from manyclass.models.ensemble.model import BoostingModel, ForestModel
from manyclass.models.generative.bayes_counts import BERNOULLI, GAUSSIAN, MULTINOMIAL, BayesCounts
from manyclass.models.generative.model import CREDIBLE, DiscriminantModel, GenerativeModel, NaiveBayesModel
from manyclass.models.kernel.model import KernelSVMModel
from manyclass.models.label_tree import model as label_tree
from manyclass.models.linear.model import LinearClassifierModel
from manyclass.models.model import ClassifierModel
from manyclass.models.neighbors.model import FLOAT32_TIE_BREAK, NeighborsModel
from manyclass.models.network.model import UNIT, NetworkModel
from manyclass.models.tree.model import DecisionTreeModel, log_fractions
from manyclass.utils.errors import InputError

_SPARE_NEIGHBORS = 100  # for those that tie with the last


def class_scores(model: ClassifierModel, matrix_for: Callable[[bool], Tensor], sigmoids: PairSigmoids | None) -> Tensor:
    """As `ClassifierPipeline.score_classes`, given a function that makes the raw matrix (True) or the features."""
    if isinstance(model, Blend):
        matrix_for, terms = cache(matrix_for), []
        for member, weight, temperature in zip(model.members_, model.weights_, model.temperatures_, strict=True):
            own = trained_scores(member, matrix_for(member.takes_raw)) / temperature
            terms.append(own.maximum(own.max() - MAX_LOG_ODDS) * weight)
        scores = sum(terms[1:], terms[0])
    elif sigmoids is None or not isinstance(model, KernelSVMModel):
        scores = trained_scores(model, matrix_for(model.takes_raw))
    else:
        scores = _coupled(sigmoids, _kernel_margins(model, matrix_for(False)), len(model.present_))
    return widened(scores, model.present_, len(model.classes_), ABSENT_CLASS_SCORE)


def widened(values: Tensor, columns: np.ndarray, width: int, absent: float) -> Tensor:
    """The values at their `columns`, which rise, with `absent` in the others."""
    if len(columns) == width:
        return values
    places = np.full(width, len(columns))
    places[columns] = np.arange(len(columns))
    return hstack([values, repeated(np.array([absent]), values)]).take(places)


def _refusal(what: str) -> InputError:
    return InputError(f"{what} cannot be exported. Use `manyclass serve`, or train again without --estimator.")


@singledispatch
def trained_scores(model: ClassifierModel, matrix: Tensor) -> Tensor:
    """As the model's own `trained_scores`."""
    raise _refusal(f"A model of the family {model.schema.tag}")


@trained_scores.register
def _linear(model: LinearClassifierModel, matrix: Tensor) -> Tensor:
    terms = [matrix]
    for degree in range(2, model.degree + 1):
        first, *others = np.array(list(combinations_with_replacement(range(model.n_features_in_), degree))).T
        terms.append(matrix.take(first))
        for factor in others:
            terms[-1] *= matrix.take(factor)
    margins = product(hstack(terms), model.coef_.T) + model.intercept_
    return (margins * [-0.5, 0.5] if len(model.intercept_) == 1 else margins).take(model.present_)


@trained_scores.register
def _boosting(model: BoostingModel, matrix: Tensor) -> Tensor:
    return ensemble_scores(model.trees_, matrix)


@trained_scores.register
def _forest(model: ForestModel, matrix: Tensor) -> Tensor:
    votes = ensemble_scores(model.trees_, matrix) + 1e-30
    return (votes / votes.sum() + 0.5 / len(model.trees_) / len(model.present_)).log()


@trained_scores.register
def _decision_tree(model: DecisionTreeModel, matrix: Tensor) -> Tensor:
    is_leaf = model.tree_.right == 0
    places = looked_up(is_leaf.cumsum() - 1, tree_leaves(model.tree_, matrix)).reshape(-1)
    return looked_up(log_fractions(model.tree_, np.flatnonzero(is_leaf)), places)


@trained_scores.register
def _network(model: NetworkModel, matrix: Tensor) -> Tensor:
    inputs = model.inputs_
    cells = bins_of(inputs.binning, matrix).take(inputs.features) + 256 * np.arange(len(inputs.features))
    values = looked_up(inputs.table.ravel(), cells).astype(np.float64) / UNIT
    for layer in model.layers_[:-1]:
        values = product(values, layer.weights) + layer.biases
        values *= expit(values)
    return product(values, model.layers_[-1].weights) + model.layers_[-1].biases


def _kernel_margins(model: KernelSVMModel, matrix: Tensor) -> Tensor:
    """As `KernelMachines.margins`."""
    machines = model.machines_
    if machines.vectors is None:
        raise _refusal("A precomputed kernel")
    vectors = machines.vectors.matrix
    rows = matrix if machines.centre is None or is_sparse(vectors) else narrowed(matrix - machines.centre)
    if machines.kind == "rbf":
        values = (squared_distances(rows, vectors) * -machines.gamma).maximum(-45).exp()
    else:
        values = product(rows, transpose(vectors) if is_sparse(vectors) else vectors.T)
    if machines.kind == "poly":
        values = (values * machines.gamma + machines.coef0).apply("Pow", machines.degree)
    return product(values, machines.coef.matrix) + machines.intercept


@trained_scores.register
def _kernel_svm(model: KernelSVMModel, matrix: Tensor) -> Tensor:
    margins, codes = _kernel_margins(model, matrix), np.arange(len(model.present_))
    if not model.has_pairs_:
        return margins * [-0.5, 0.5] if len(codes) == 2 else margins
    pairs = own_pairs(codes, len(codes))
    matrix.graph.holds(pairs.size)
    return (margins.take(pairs) * np.where(pairs_of(len(codes))[pairs, 0] == codes[:, None], 1, -1)).min(2, False)


def _coupled(sigmoids: PairSigmoids, margins: Tensor, n_classes: int) -> Tensor:
    """As `coupled_scores`."""
    chances = expit(margins * sigmoids.slopes + sigmoids.offsets).maximum(MIN_PROBABILITY).minimum(1 - MIN_PROBABILITY)
    pairs, is_above = np.zeros((n_classes, n_classes), int), np.triu(np.ones((n_classes, n_classes)), 1)
    pairs[np.triu_indices(n_classes, 1)] = np.arange(len(sigmoids))
    table = chances.take(pairs + pairs.T) * (is_above - is_above.T) + is_above.T
    crossed = table.apply("Transpose", perm=[0, 2, 1])
    proba = solved(1 - table * crossed + (table * table).sum() * np.eye(n_classes), n_classes).maximum(1e-15)
    return (proba / proba.sum()).log()


@trained_scores.register
def _neighbors(model: NeighborsModel, matrix: Tensor) -> Tensor:
    known, k = model.points_, model.n_neighbors_
    if known.metric != "euclidean":
        raise _refusal(f"The {known.metric} metric")
    points, count = known.points.matrix, min(k, len(known.places))
    rows = matrix if known.centre is None or is_sparse(points) else narrowed(matrix - known.centre)
    squares, ids = _nearest(rows, points, count)
    places = looked_up(known.places, ids)
    votes = ((k - places.cumsum()) / places + 1).maximum(0).minimum(1) * (
        1 + FLOAT32_TIE_BREAK / np.arange(1, count + 1)
    )
    if model.weights == "distance":
        votes *= where(squares > squares.min(), (squares.min() / squares).apply("Sqrt"), 1)
    totals = summed_rows(known.weights.matrix, ids, votes, count)
    return totals / totals.sum()


def _nearest(rows: Tensor, points: Matrix, count: int) -> list[Tensor]:
    """As `Nearest.to`, but with squared distances. A shortlist is re-scored with its rounding, so that ties agree."""
    squares = narrowed(squared_distances(rows, points))
    if is_sparse(points):
        return top(squares, count, largest=False)
    n_listed, is_tree = min(2 * count + _SPARE_NEIGHBORS, len(points)), suits_tree(points, count)
    ids = top(top(squares, n_listed, largest=False)[1], n_listed, largest=False)[0]

    def add_feature(sums: Tensor, own: Tensor, others: Tensor) -> list[Tensor]:
        steps = narrowed(others.take(ids, axis=0).astype(np.float64) - own.reshape(-1, 1))
        return [sums + narrowed(steps * steps) if is_tree else narrowed(sums + steps * steps)]

    by_feature = rows.apply("Transpose"), rows.graph.constant(points.T)
    squares, order = top(
        rows.graph.scan(add_feature, [repeated(np.zeros(n_listed), rows)], by_feature)[0], count, False
    )
    return [squares, ids.take_along(order)]


def _by_bayes_rule(model: GenerativeModel, log_likelihoods: Tensor) -> Tensor:
    joint = log_likelihoods + model.log_priors_
    return (1 + (joint.max() - joint) / CREDIBLE).log() * -CREDIBLE


@trained_scores.register
def _discriminant(model: DiscriminantModel, matrix: Tensor) -> Tensor:
    centre, means, factors, offsets = model.gaussians
    if len(factors) == 1:
        return _by_bayes_rule(model, product(matrix - centre, factors[0]) + offsets)
    whitened = product(matrix - centre, np.hstack(list(factors))).reshape(0, *means.shape)
    whitened -= np.einsum("kj,kji->ki", means, factors)
    return _by_bayes_rule(model, offsets - 0.5 * (whitened * whitened).sum(2, False))


@trained_scores.register
def _naive_bayes(model: NaiveBayesModel, matrix: Tensor) -> Tensor:
    counts, scores = model.counts_, repeated(np.zeros(len(model.present_)), matrix)
    if counts.counts.shape[1]:
        scores += product(_bayes_terms(counts, matrix), counts.linear[0]) + counts.linear[1]
    if counts.moments.shape[2]:
        _, means, variances = counts.gaussians
        matrix.graph.holds(means.size)
        cells = matrix.take(np.flatnonzero(counts.kinds == GAUSSIAN)).reshape(0, 1, -1)
        precisions = np.divide(1, variances, out=np.zeros(variances.shape), where=variances > 0)
        terms = (cells - means) * (cells - means) * precisions + np.log(np.where(variances > 0, variances, 1))
        scores -= 0.5 * where(cells.is_nan(), 0, terms).sum(2, False)
    return _by_bayes_rule(model, scores)


def _bayes_terms(counts: BayesCounts, matrix: Tensor) -> Tensor:
    """The terms that the discrete columns become."""
    filled, missing = where(matrix.is_nan(), 0, matrix), matrix.is_nan().astype(np.float64)
    words, flags = (np.flatnonzero(counts.kinds == kind) for kind in (MULTINOMIAL, BERNOULLI))
    levels = matrix.take(counts.level_columns).equals(counts.levels)
    return hstack(
        [filled.take(words), (filled.take(flags) > 0).astype(float), missing.take(flags), levels.astype(float)]
    )


def _node_margins(level: label_tree.NodeScores, rows: Tensor) -> Tensor:
    return product(rows, level.weights.matrix) + level.intercept


def _beam_scores(tree: label_tree.BeamTree, matrix: Tensor, width: int) -> Tensor:
    """As `BeamTree.scores`. Every node is scored, and those outside the beam are then set to minus infinity."""
    rows, order = matrix if tree.centre is None else matrix - tree.centre, np.argsort(tree.leaves)
    if len(tree.levels) == 1:
        return _node_margins(tree.levels[0], rows).take(order)
    scores = repeated(np.zeros(1), rows)
    for level in tree.levels:
        own, count = _node_margins(level, rows), label_tree.MAX_SCORED if level is tree.levels[-1] else width
        if level is not tree.levels[-1]:
            own = (1 - own).maximum(0).apply("Pow", 2) * -label_tree.PATH_LOSS_FRACTION
        scores = scores.take(np.arange(len(level.starts) - 1).repeat(np.diff(level.starts))) + own
        best, ids = top(scores, min(count, len(level.intercept)))
        scores = repeated(np.full(len(level.intercept), -np.inf), rows).apply("ScatterElements", ids, best, axis=1)
    is_scored = scores > -np.inf
    lowest = where(is_scored, scores, np.inf).min().minimum(label_tree.UNSCORED - 1) - label_tree.UNSCORED
    return where(is_scored, scores, lowest).take(order)


@trained_scores.register
def _label_tree(model: label_tree.LabelTreeModel, matrix: Tensor) -> Tensor:
    return _beam_scores(model.tree_, matrix, model.beam)


@trained_scores.register
def _hierarchical(model: HierarchicalModel, matrix: Tensor) -> Tensor:
    if model.options_ is None:
        raise _refusal("A hierarchy of other estimators")
    starts = model.branches_.starts
    options = (
        _node_margins(model.options_, matrix if model.centre_ is None else matrix - model.centre_) / FORK_TEMPERATURE
    )
    forks = in_groups(options, starts, -np.inf)
    totals = forks.max(2, False) + (forks - forks.max(2)).exp().sum(2, False).log()
    behind = options - totals.take(np.arange(len(starts) - 1).repeat(np.diff(starts)))
    by_path = product(behind, transpose(model.branches_.ways.matrix))
    if model.flat_ is None:
        return by_path
    flat = _beam_scores(model.flat_, matrix, label_tree.DEFAULT_BEAM) / label_tree.TEMPERATURE
    return by_path + (flat - by_path) * model.flat_share
