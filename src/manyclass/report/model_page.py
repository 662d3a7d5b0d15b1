"""The page for one model."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.core.outcomes import CALIBRATION_BINS, LIKELY, Outcomes, bin_of
from manyclass.data.table import format_cell
from manyclass.decision.acceptance import Cuts
from manyclass.decision.options import DecisionOptions
from manyclass.decision.order import ordered_measures
from manyclass.decision.policy import Policy
from manyclass.explanations.model_view import views_of
from manyclass.explanations.top_features import important_columns
from manyclass.metrics.auditing import disputed
from manyclass.metrics.confusions import HardClass, confusion_of
from manyclass.metrics.curves import CONFIDENCE, Reliability, wilson_interval
from manyclass.metrics.paths import PathAccumulator
from manyclass.metrics.predictions import Predictions
from manyclass.report import findings
from manyclass.report.examples import MAX_SUSPECTS, Example, Examples, content_data
from manyclass.report.layout import Layout, compact
from manyclass.report.rendering import render
from manyclass.runtime.leaderboard import Leaderboard

_MAX_PAIRS, _MAX_TOP_FEATURES, _MAX_COLUMNS = 15, 6, 20
_CLASS_BINS = round(1 / LIKELY)


def model_page(
    predictions: Predictions,
    examples: Examples,
    title: str,
    source: str,
    model: AutoClassifier | None,
    are_held_out: bool = False,
    structure: dict[str, Any] | None = None,
) -> str:
    """The page's HTML. `source` names the rows. Only our own `model` can tell its features and its search."""
    outcomes, confusion = predictions.outcomes, confusion_of(predictions)
    order = model and model.order_ and model.order_.among(_places_in(model, predictions))
    layout, hardest, rows = Layout(confusion, order.ranks if order else None), confusion.hardest(), examples.chosen()
    known = set(predictions.names[: predictions.n_classes])
    pairs = [pair for pair in confusion.pairs(4 * _MAX_PAIRS) if {pair.first, pair.second} <= known][:_MAX_PAIRS]
    shown = outcomes.take(np.array([row.place for row in rows], np.intp))
    data: dict[str, Any] = {
        "names": layout.names,
        "matrix": layout.matrix_data(confusion.matrix, confusion.matrix.sum(axis=1)),
        "classes": class_data(hardest, layout, model, examples.show_rows),
        "rows": row_data(rows, shown, layout, predictions.likely is not None) if examples.show_rows else None,
    }
    estimates = model.estimates_ if model is not None and are_held_out else []
    context = {
        "n_rows": int(np.count_nonzero(outcomes.weights)),
        "n_classes": len(hardest),
        "standing": findings.headline_of(outcomes, estimates[0] if estimates else None),
        "estimates": [own for own in estimates if own.differs],
        "fixes": findings.fixes_of(predictions, pairs, hardest),
        "names": predictions.names,
        "outcomes": outcomes,
        "pairs": pairs,
        "model": model,
        "importances": model and important_columns(views_of(model.estimator_, model.features_), _MAX_COLUMNS),
        "levels": None,
        "are_held_out": are_held_out,
        "structure": structure or _of_tree(predictions, model),
        "ordered": ordered_measures(order.measured(outcomes).sums()) if order else None,
    }
    if predictions.likely is not None:
        used = outcomes.take(np.flatnonzero(outcomes.weights))
        cuts = Cuts.of(used.confidence, used.correct, used.weights)
        data |= {
            "reliability": reliability_data(used.confidence, used.correct, used.weights),
            "acceptance": _acceptance_data(cuts),
        }
        data["classes"]["bins"] = _class_bins(predictions, layout)
        worst = disputed(shown)[:MAX_SUSPECTS]
        if are_held_out and model is not None and (evidence := model.evidence) is not None:
            # Copies and groups are no independent evidence, and only the model knows which rows are those.
            cuts = Policy(DecisionOptions(), model.classes_, evidence, []).cuts(*evidence.summaries)
        context |= {"levels": findings.levels_of(cuts), "n_disputed": len(disputed(outcomes)), "sure": findings.SURE}
        context["suspects"] = [(rows[at], shown.take(at)) for at in worst]
    data |= search_data(model.leaderboard_ if model else None)
    return render("model.html", title, source, data, layout=layout, examples=examples, **context)


def _places_in(model: AutoClassifier, predictions: Predictions) -> np.ndarray:
    """The places in `classes_` of the classes that the predictions have probabilities for."""
    return np.arange(len(model.classes_)) if predictions.n_classes == len(model.classes_) else model.estimator_.present_


def _of_tree(predictions: Predictions, model: AutoClassifier | None) -> dict[str, Any]:
    """The hierarchical measures, if the classes lie in a tree."""
    if model is None or model.paths_ is None:
        return {}
    accumulator, outcomes = PathAccumulator(), predictions.outcomes
    paths = [model.paths_.taxonomy.path_of(format_cell(name)) for name in predictions.names]
    for true, predicted, weight in zip(outcomes.true, outcomes.predicted, outcomes.weights.tolist(), strict=True):
        accumulator.add(paths[true], paths[predicted], weight)
    return asdict(accumulator.result())


def search_data(board: Leaderboard | None) -> dict[str, Any]:
    if board is None:
        return {}
    return {"search": {name: np.asarray(value).tolist() for name, value in vars(board).items()}}


def class_data(
    hardest: list[HardClass], layout: Layout, model: AutoClassifier | None, may_quote: bool
) -> dict[str, Any]:
    """The table of classes as a list for each column, hardest class first."""
    data: dict[str, Any] = {
        name: [None if (value := getattr(result, name)) is None else round(value, 4) for result in hardest]
        for name in ("recall", "low", "high", "precision", "f1")
    }
    data["place"] = [layout.place_of[result.label] for result in hardest]
    data["rival"] = [layout.place_of.get(result.mistaken_for) for result in hardest]
    if model is not None:
        top = dict(
            zip(
                map(format_cell, model.classes_.tolist()), model.top_features(_MAX_TOP_FEATURES, may_quote), strict=True
            )
        )
        if any(top.values()):
            data["telling"] = [top.get(format_cell(result.label), []) for result in hardest]
    return data


def row_data(rows: list[Example], shown: Outcomes, layout: Layout, has_probabilities: bool) -> dict[str, Any]:
    """The example rows, with their cells of the matrix."""
    return {
        **content_data(rows),
        "truth": layout.places[shown.true].tolist(),
        "predicted": layout.places[shown.predicted].tolist(),
        "confidence": shown.confidence.round(3).clip(max=0.999).tolist() if has_probabilities else None,
    }


def _class_bins(predictions: Predictions, layout: Layout) -> list[list[float]]:
    """For each place, and each bin of the class's probability that has rows: the bin, the weight of the class's own
    rows in it and of others, and their mean probability. The class's curves are drawn from these."""
    assert predictions.likely is not None
    cells, outcomes = predictions.likely.tocoo(), predictions.outcomes
    weights, is_own = outcomes.weights[cells.row], outcomes.true[cells.row] == cells.col
    keys, key_of = np.unique(
        layout.places[cells.col] * _CLASS_BINS + bin_of(cells.data, _CLASS_BINS), return_inverse=True
    )
    own, others, sums = (np.bincount(key_of, weights * term, len(keys)) for term in (is_own, ~is_own, cells.data))
    kept = (keys >= 0) & (sums > 0)
    table = np.column_stack(
        [keys[kept] % _CLASS_BINS, own[kept], others[kept], (sums[kept] / (own + others)[kept]).round(2)]
    )
    flat = compact(table.ravel())
    ends = 4 * np.searchsorted(keys[kept], _CLASS_BINS * np.arange(len(layout.codes) + 1))
    return [flat[start:stop] for start, stop in pairwise(ends)]


def reliability_data(probability: np.ndarray, came_true: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    bins = Reliability.of(probability, came_true, weights, CALIBRATION_BINS)
    low, high = wilson_interval(bins.observed, bins.rows, CONFIDENCE)
    return _compacted(
        predicted=bins.predicted, observed=bins.observed, low=low, high=high, share=bins.fractions, rows=bins.rows
    )


def _acceptance_data(cuts: Cuts) -> dict[str, Any]:
    precision = 1 - cuts.error_rates
    low, high = wilson_interval(precision, cuts.rows, CONFIDENCE)
    return _compacted(
        share=cuts.weights / cuts.weights[-1], threshold=cuts.thresholds, precision=precision, low=low, high=high
    )


def _compacted(**arrays: np.ndarray) -> dict[str, Any]:
    return {name: compact(values) for name, values in arrays.items()}
