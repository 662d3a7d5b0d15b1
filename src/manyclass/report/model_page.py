"""The page for one model."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from manyclass.auto.classifier import AutoClassifier
from manyclass.core.outcomes import CALIBRATION_BINS, LIKELY, Outcomes, bin_of
from manyclass.data.table import format_cell
from manyclass.decision.acceptance import Cuts
from manyclass.decision.order import ordered_measures
from manyclass.decision.policy import ROUNDING
from manyclass.explanations.model_view import views_of
from manyclass.explanations.top_features import important_columns
from manyclass.metrics.confusions import ConfusedPair, HardClass, confusion_of
from manyclass.metrics.curves import CONFIDENCE, Reliability, wilson_interval
from manyclass.metrics.paths import PathAccumulator
from manyclass.metrics.predictions import Predictions
from manyclass.report import findings
from manyclass.report.advice import Advice, PythonAdvice, Step
from manyclass.report.automation import Level, answers_of, held_out_levels, leading, levels_of
from manyclass.report.examples import Example, Examples, content_data, listed_suspects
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
    levels: list[Level] | None = None,
    advice: Advice | None = None,
) -> str:
    """The page's HTML. `source` names the rows. Only our own `model` can tell its features and its search.

    `levels` are those that its policies delivered, if the rows are new to it. The `advice` is by default in Python.
    """
    advice = advice or PythonAdvice(model is not None, are_held_out)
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
        "fixes": [(fix, _steps_for(fix, advice)) for fix in findings.fixes_of(predictions, pairs, hardest)],
        "advice": advice,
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
        if model is None:
            levels = levels_of(Cuts.of(used.confidence, used.correct, used.weights))
        elif levels is None:
            levels = held_out_levels(model, used)
        data |= {
            "reliability": reliability_data(used.confidence, used.correct, used.weights),
            "acceptance": _acceptance_data(used, levels),
        }
        data["classes"]["bins"] = _class_bins(predictions, layout)
        n_sure, n_unsure = map(len, findings.suspects_in(outcomes, predictions.n_classes))
        context |= {"levels": levels, "lead": levels and leading(levels), "sure": findings.SURE}
        context |= {"n_sure": n_sure, "n_unsure": n_unsure}
        context["suspects"] = [(rows[at], shown.take(at)) for at in listed_suspects(shown, predictions.n_classes)]
    if pairs:
        data["merges"], context["merge_steps"] = _merge_data(pairs, advice), _merge_steps(pairs[0], advice)
    data |= search_data(model.leaderboard_ if model else None)
    return render("model.html", title, source, data, layout=layout, examples=examples, **context)


def _steps_for(fix: findings.Fix, advice: Advice) -> list[Step]:
    if fix.kind == "pair":
        return _merge_steps(fix.subject, advice)
    steps = {"class": advice.add_rows, "labels": advice.check_labels, "unknown": advice.add_classes}
    return steps.get(fix.kind, advice.calibrate)()


def _merge_steps(pair: ConfusedPair, advice: Advice) -> list[Step]:
    return advice.merge(advice.map_form([pair.first, pair.second]).text(0, 1))


def _merge_data(pairs: list[ConfusedPair], advice: Advice) -> dict[str, Any]:
    """What the page's script needs to write the label map for any choice of these pairs."""
    labels = list(dict.fromkeys(label for pair in pairs for label in (pair.first, pair.second)))
    numbered = [[labels.index(pair.first), labels.index(pair.second)] for pair in pairs]
    return {"pairs": numbered, **advice.map_form(labels)._asdict()}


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
    """Each class's histogram of probabilities, from which the page draws its curves.

    A bin with rows gives four numbers: its index, the weights of the class's own rows and of others, and their mean
    probability.
    """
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


def _acceptance_data(outcomes: Outcomes, levels: list[Level]) -> dict[str, Any]:
    """The curve of precision against the share accepted, with a point at each level's threshold."""
    answers = answers_of(outcomes)
    thresholds = np.r_[answers.thresholds(), [level.threshold - ROUNDING for level in levels]]
    cuts = Cuts.at(np.unique(thresholds)[::-1], answers)
    share, precision = cuts.weights / cuts.weights[-1], 1 - cuts.error_rates
    low, high = wilson_interval(precision, cuts.rows, CONFIDENCE)
    return {
        **_compacted(threshold=cuts.thresholds.clip(0), low=low, high=high),
        # With more digits, so that they round as the summary's do.
        "share": share.round(8).tolist(),
        "precision": precision.round(8).tolist(),
        "levels": [{"precision": level.precision, "share": level.share} for level in levels],
        "start": leading(levels).share if levels else 0.8,
    }


def _compacted(**arrays: np.ndarray) -> dict[str, Any]:
    return {name: compact(values) for name, values in arrays.items()}
