"""The columns of a prediction's output, which `Predictor` gives as dicts and `manyclass predict` writes as a table."""

from itertools import pairwise
from typing import Any

import numpy as np

from manyclass.compute.sparse import entry_rows
from manyclass.data.results import Coded
from manyclass.decision.decisions import ACCEPT, REVIEW, Decisions, label_sets, top_classes
from manyclass.decision.label_policy import SetDecisions
from manyclass.decision.options import DecisionOptions
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.pipeline import LabelSetPipeline, PipelineModel

Columns = dict[str, np.ndarray | Coded | list[list[Any]]]  # the last holds a set for each row
Result = Decisions | SetDecisions | np.ndarray


def output_columns(model: PipelineModel, result: Result, options: DecisionOptions, top: int) -> Columns:
    """The output for a classifier's decisions, for those on sets of labels, or for numbers."""
    if isinstance(result, Decisions):
        assert isinstance(model, ClassifierPipeline)
        return _class_columns(output_labels(model), result, options, top)
    if isinstance(result, SetDecisions):
        assert isinstance(model, LabelSetPipeline)
        return _set_columns(model, result, top)
    return {"prediction": result}


def output_labels(model: ClassifierPipeline) -> np.ndarray:
    """The classes, as their whole paths if they lie in a tree."""
    paths = model.paths_
    return model.classes_ if paths is None else np.array(paths.taxonomy.path_strings, object)[paths.nodes]


def ranked_classes(decisions: Decisions, top: int) -> np.ndarray:
    """The codes of the prediction, which costs may have chosen, and then of the likeliest other classes."""
    return decisions.codes[:, None] if top == 1 else top_classes(decisions.probabilities, top, decisions.codes)


def ranked_names(rank: int) -> tuple[str, str]:
    """The names of the columns for the class of this rank, from 1, and for its probability."""
    return ("prediction", "probability") if rank == 1 else (f"prediction_{rank}", f"probability_{rank}")


def _class_columns(labels: np.ndarray, decisions: Decisions, options: DecisionOptions, top: int) -> Columns:
    """The columns for exclusive classes: the `top` predictions, and whatever the options asked for."""
    columns: Columns = {}
    for rank, codes in enumerate(ranked_classes(decisions, min(top, len(labels))).T, 1):
        label, probability = ranked_names(rank)
        columns[label], columns[probability] = (
            Coded(labels, codes),
            decisions.probabilities[np.arange(len(codes)), codes],
        )
    if decisions.path is not None and decisions.path_probability is not None:
        columns["prediction"], columns["probability"] = decisions.path, decisions.path_probability
    asked = {
        "decision": decisions.decision if options.may_abstain else None,
        "set": None if decisions.in_set is None else label_sets(decisions, labels),
        "expected_cost": decisions.expected_cost,
        "familiarity": decisions.familiarity,
    }
    return columns | {name: values for name, values in asked.items() if values is not None}


def _set_columns(model: LabelSetPipeline, decisions: SetDecisions, top: int) -> Columns:
    """The columns for sets of labels. `probability` is that of the whole set, if the labels were independent."""
    proba, given, is_accepted = decisions
    labels, own = model.classes_[given.indices].tolist(), proba[entry_rows(given), given.indices].tolist()
    spans = list(pairwise(given.indptr.tolist()))
    columns: Columns = {
        "prediction": [labels[start:stop] for start, stop in spans],
        "probability": np.where(given.toarray(), proba, 1 - proba).prod(axis=1),
        "label_probabilities": [own[start:stop] for start, stop in spans],
    }
    for rank, codes in enumerate(top_classes(proba, top * (top > 1)).T, 1):
        columns[f"label_{rank}"] = Coded(model.classes_, codes)
        columns[f"probability_{rank}"] = proba[np.arange(len(proba)), codes]
    if is_accepted is not None:
        columns["decision"] = np.where(is_accepted, ACCEPT, REVIEW)
    return columns
