"""What `AutoClassifier` chose and why, in sentences."""

import numpy as np

from manyclass.auto.dependence.links import Links
from manyclass.auto.selection.result import Selection
from manyclass.calibration.calibrator import Calibrator
from manyclass.core.folds import Folds
from manyclass.core.outcomes import Outcomes
from manyclass.core.set_outcomes import SetOutcomes
from manyclass.core.targets.multilabel import MultilabelTarget
from manyclass.decision.paths import ClassPaths
from manyclass.features.embeddings.encoders import skipped_for_images
from manyclass.features.tabular.estimator import TableFeatures
from manyclass.format.schema import Serializable, parts_of
from manyclass.meta.calibrated.model import CalibratedModel
from manyclass.meta.multilabel.estimator import MultiLabel
from manyclass.model_selection.search import format_params
from manyclass.models.base import Learner
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.utils.errors import counted, listed, quoted, warn

SAMPLE_NUMBERS = "Explanations number the stored rows within the sample, for lack of room in the file."

_MAX_SHOWN = 7
_DROPPED = {
    "id": "as ids or counters, which say nothing of new rows",
    "constant": "as constant: every row has the same value",
}


def of_rows(n_rows: int, class_weights: np.ndarray) -> str:
    size, largest = f"{n_rows:,} rows of {len(class_weights):,} classes", class_weights.max() / class_weights.sum()
    return f"Trained on {size}; always guessing the largest class would score {largest:.1%}."


def of_sets(target: MultilabelTarget) -> str:
    n_rows, n_bare = target.members.shape[0], int(np.sum(np.diff(target.members.indptr) == 0))
    bare = f"; {counted(n_bare, 'row')} had none" * bool(n_bare)
    size = f"{n_rows:,} rows of {counted(target.n_classes, 'label')}"
    return f"Trained on {size}, {target.members.nnz / n_rows:.3g} a row{bare}."


def of_tree(paths: ClassPaths | None) -> list[str]:
    """A note on the tree of the classes, if there is one. Warns if it is flat."""
    if paths is None:
        return []
    if (depth := paths.taxonomy.depths[paths.nodes].max()) == 1:
        warn("Every class lies at the top of the tree, so there is no hierarchy. Check the separator or the taxonomy.")
    return [f"They lie in a tree of {counted(len(paths.taxonomy.names) - 1, 'node')}, {counted(depth, 'level')} deep."]


def percent(fraction: float) -> str:
    """A fraction between 0 and 1, rounded to neither."""
    return f"{min(fraction, 0.99):.0%}" if fraction >= 0.01 else f"{100 * fraction:.1g}%"


def of_budget(fraction: float, selection: Selection | None) -> list[str]:
    """Notes on the `fraction` of the rows that the last fit had, and on fits to far fewer that stood in for it."""
    lines = [f"The budget left time to fit only {percent(fraction)} of the rows."] * (fraction < 1)
    if selection is not None and selection.fraction < fraction / 2:
        lines.append(
            f"The estimate is likely to be low: it comes from fits to {percent(selection.fraction)} of the rows."
        )
    return lines


def of_sample(n_sampled: int, n_rows: int, is_encoded: bool) -> str:
    """A note on the sample that a budget left time for."""
    line = f"The budget left time to {'encode' if is_encoded else 'prepare'} only {n_sampled:,} of the {n_rows:,} rows"
    return f"{line}, drawn from every class.{' Without the encoder, all of them may do better.' * is_encoded}"


def of_features(features: TableFeatures, n_skipped: int) -> list[str]:
    """Notes on the rows that were skipped, the columns that were read or dropped, and any pretrained encoders."""
    names: dict[str, list[str]] = {}
    for name, kind in features.types_.items():
        names.setdefault(kind, []).append(name)
    used = "; ".join(f"{listed(columns, 5)} as {kind}" for kind, columns in names.items() if kind not in _DROPPED)
    lines = [skipped_for_images(n_skipped)] * bool(n_skipped)
    lines.append(f"Read {used}, which gave {counted(features.width, 'feature')}.")
    lines += [f"Dropped {listed(names[kind])} {reason}." for kind, reason in _DROPPED.items() if kind in names]
    for column in features.embedded:
        if (encoder := column.features.pretrained_) is not None:
            how = f", {recipe}" if (recipe := getattr(column.features, "recipe_", None)) else ""
            lines.append(f"Encoded {quoted(column.name)} with {encoder}{how}.")
    return lines


def of_selection(selection: Selection, board: Leaderboard) -> list[str]:
    """Notes on the leaderboard, the winner's trials, and why it won."""
    best, metric = selection.winner, selection.search.metric
    if sum(len(result.tried) for result in selection.results.values()) == 1 and not selection.ran_out:
        return [f"Used {best.space.described(best.params)}, as asked."]
    leads = best.score(metric) >= max(trial.score(metric) for trial in selection.search.trials)
    reason = f"the best {metric}" if leads else f"{metric} within noise of the best, and good probabilities"
    if best.space.one_standard_error:
        reason = "the least C with a log-loss within one standard error of the best"
    slow = " or ".join(dict.fromkeys(space.name for space in selection.too_slow))
    tried = selection.results[best.space].tried
    nearest = sorted(tried, key=lambda trial: -trial.score(metric))[:_MAX_SHOWN]
    curve = [f"{abs(trial.score(metric)):.3f} at {format_params(trial.params)}" for trial in tried if trial in nearest]
    return [
        *board.ranking(),
        *[f"Did not try {slow} on all rows: the work would be out of proportion to the chance."] * bool(slow),
        *([f"Tried {best.space.name}: {metric} {'; '.join(curve)}."] if len(curve) > 1 else []),
        f"Chose {best.space.described(best.params)}: it had {reason}, on {len(best.held_out.rows):,} held-out rows.",
        *(["The budget cut the search short."] if selection.ran_out else []),
    ]


def of_stored_rows(model: Serializable) -> list[str]:
    """A note of caution, if the model holds training rows."""
    if not any(part.holds_rows for part in parts_of(model, Serializable)):
        return []
    return ["The model holds training rows, as their features. Share it only with those who may see the data."]


def of_regression(model: Learner, n_rows: int) -> list[str]:
    """Notes on a fitted `RobustRegression`."""
    settings = {"C": model.C_, "huber_delta": model.huber_delta_, "loss_cap": model.loss_cap_}
    used = ", ".join(f"{name}={value:.3g}" for name, value in settings.items() if value is not None)
    lines = [f"Fitted the {model.loss} loss to {counted(n_rows, 'row')}, with {used}.", *model.fit_notes()]
    if len(curve := getattr(model, "cv_curve_", [])):
        lines.insert(0, f"Tried C: held-out error {', '.join(f'{error:.3g} at C={C:g}' for C, error in curve)}.")
    return lines


def of_folds(folds: Folds, links: Links, has_times: bool) -> list[str]:
    """Notes on the rows that were held out for their time, or together with their near-copies."""
    latest = counted(int(np.count_nonzero(folds.of_row >= 0)), "row")
    lines = [f"Held out the latest {latest}, for the search and the calibration."] * has_times
    if links.copies is not links.keys and (count := len(np.unique(links.keys)) - len(np.unique(links.copies))):
        lines.append(f"Held out {counted(count, 'row')} together with others that have their id or are much like them.")
    return lines


def of_calibration(model: CalibratedModel, outcomes: Outcomes, kind_of_rows: str) -> list[str]:
    """Notes on the calibrator, and on how the rows that it was fitted to fared."""
    assert isinstance(model.calibrator_, Calibrator)
    name, thin = model.calibrator_.method, model.calibrator_.thin_classes
    method = f"temperature {model.temperature_:.3g}" if name == "temperature" else f"the {name} method"
    repeats = [] if model.repeats_ is None else ["Rows repeat, so the model remembers their labels, by digest."]
    return [
        *repeats,
        *(
            [f"Predicts the best class for {model.rule_.metric}, which may not be the likeliest."]
            if model.rule_
            else []
        ),
        f"Calibrated with {'coupled sigmoids and ' * (model.sigmoids_ is not None)}{method} on "
        f"{len(outcomes.true):,} {kind_of_rows} rows, where accuracy was {outcomes.accuracy():.1%}, "
        f"macro-F1 {outcomes.macro_f1():.3f} and log-loss {outcomes.log_loss():.3f}.",
        *[f"Calibrated {listed(model.classes_[thin])} by the shared map alone, for lack of rows."] * bool(len(thin)),
    ]


def of_set_calibration(model: MultiLabel, outcomes: SetOutcomes, kind_of_rows: str) -> str:
    """A note on a multi-label model's thresholds, and on how the rows that they were fitted to fared."""
    low, high = model.thresholds_.min(), model.thresholds_.max()
    thresholds = f"A label is given from probability {low:.2f}" + f" to {high:.2f}, by label" * bool(high - low > 0.01)
    return (
        f"Calibrated on {len(outcomes.weights):,} {kind_of_rows} rows, where micro-F1 was {outcomes.micro_f1():.3f} "
        f"and macro-F1 {outcomes.macro_f1():.3f}. "
        f"{thresholds}{'; each row gets at least one' * model.rule_.at_least_one}."
    )
