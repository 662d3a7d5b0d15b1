"""A whole saved model as one ONNX graph."""

import json
from functools import cache
from importlib.metadata import version

import numpy as np
import onnx

from manyclass.data.table import distinct_names, format_cell
from manyclass.decision.options import DecisionOptions
from manyclass.export import decisions
from manyclass.export.calibration import probabilities
from manyclass.export.columns import Inputs, check_columns, features_of
from manyclass.export.families import class_scores
from manyclass.export.graph import Graph, Tensor
from manyclass.export.operations import hstack, narrowed, where
from manyclass.export.repeats import digests_of, posterior
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.runtime.output import output_labels
from manyclass.utils.errors import InputError

_OUTPUTS = ["label", "probabilities", "threshold", "familiarity"]
_MAX_BYTES = 2**31 - 1  # of any protocol buffer


def to_onnx(model: ClassifierPipeline, options: DecisionOptions) -> onnx.ModelProto:
    """The graph of a model of one class a row. `docs/deploying.md` describes its inputs, outputs and metadata."""
    assert model.features_ is not None
    check_columns(model.features_)
    if isinstance(options.priors, str):
        raise InputError("--priors estimate needs the rows to come, which a graph has not met. Give a file of priors.")
    # An input cannot share its name with an output, or have none.
    names = distinct_names([*_OUTPUTS, *(name or "unnamed" for name in model.column_names)])[0][len(_OUTPUTS) :]
    graph, policy, n_classes = Graph(names), model.policy(options), len(model.classes_)
    inputs, centres = Inputs(graph, model.features_, names), model.centres_ if options.needs_distance else None

    def scored(raw: Tensor) -> Tensor:
        """The probabilities, the top score and any distance to the nearest class, side by side."""
        features = cache(lambda: _features(model, raw))
        scores = class_scores(model.estimator_, lambda is_raw: raw if is_raw else features(), model.sigmoids_)
        distances = [decisions.centroid_distance(centres, features())] if centres else []
        return hstack([probabilities(model.calibrator_, scores), scores.max(), *distances])

    graph.holds(n_classes)
    results = graph.in_blocks(scored, inputs.raw, n_classes + 1 + bool(centres))
    proba = results.take(np.arange(n_classes))
    if model.repeats_ is not None:
        proba = posterior(model.repeats_, proba, digests_of(inputs))
    proba, codes = decisions.chosen(policy, model.rule_, proba)
    labels = output_labels(model)
    labels = (
        labels.astype(np.int64)
        if labels.dtype.kind in "iu"
        else np.array(list(map(format_cell, labels.tolist())), object)
    )
    graph.output("label", graph.constant(labels).take(codes.reshape(-1), axis=0))
    graph.output("probabilities", proba, n_classes)
    if options.min_precision is not None:
        graph.output("threshold", decisions.thresholds(model, policy, inputs).reshape(-1))
    if options.out_of_scope is not None:
        distance = results.take([n_classes + 1]) if centres else None
        graph.output(
            "familiarity", decisions.familiarity(policy.familiarity, results.take([n_classes]), distance).reshape(-1)
        )

    known = {"classes": labels.tolist(), "columns": dict(zip(names, model.column_names, strict=True))}
    metadata = {name: json.dumps(value, ensure_ascii=False) for name, value in known.items()}
    exported = graph.model(metadata | decisions.metadata(policy), version("manyclass"))
    if exported.ByteSize() > _MAX_BYTES:
        raise InputError("The graph would pass ONNX's limit of 2 GB. Use `manyclass serve`, or train with --max-size.")
    return exported


def _features(model: ClassifierPipeline, raw: Tensor) -> Tensor:
    """The features; or of ready counts, their TF-IDF, as `CountWeights` gives it."""
    assert model.features_ is not None
    features = features_of(raw, model.features_)
    if model.count_weights_ is None:
        return features
    values = (features.minimum(1) + features.maximum(1).log()) * model.count_weights_.idf
    squares = (values * values).sum()
    return narrowed(values / where(squares > 0, squares, 1).apply("Sqrt"))
