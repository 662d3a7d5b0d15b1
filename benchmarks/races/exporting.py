"""Exported graphs.

The automatic choice is trained on up to 5,000 rows of each table, and exported. ONNX Runtime and `predict_proba` then
get the same test rows, on one thread; the runtime's are ready as arrays. A column of text has no standard operator, so
it is left out, as `--ignore` does. The gap is the largest between any two probabilities.
"""

import warnings

import numpy as np
import onnxruntime
import pandas as pd

import manyclass as mc
from benchmarks import tabular
from benchmarks.harness import in_turns
from benchmarks.rows import Row
from manyclass.export.pipeline import to_onnx
from manyclass.meta.blend.model import members_of
from manyclass.utils.errors import DataWarning

_MAX_ROWS, _MAX_GAP = 6667, 1e-4


def run():
    warnings.simplefilter("ignore", DataWarning)
    for name, rows in tabular.frames():
        X, X_test, y, _ = next(tabular.splits(rows, _MAX_ROWS))
        texts = [name for name, kind in mc.TableFeatures().fit(X).types_.items() if kind == "text"]
        model = mc.AutoClassifier(random_state=0).fit(X.drop(columns=texts), y).set_params(n_jobs=1)
        yield _row(name, model, X_test.drop(columns=texts))


def _row(name, model, X):
    graph = to_onnx(model, model.decision_options()).SerializeToString()
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    columns = zip(session.get_inputs(), model.column_names, strict=True)
    inputs = {own.name: _input(X[column], model.features_.types_[column])[:, None] for own, column in columns}
    works = lambda: session.run(["probabilities"], inputs)[0], lambda: model.predict_proba(X)
    gap = np.abs(works[0]() - works[1]()).max()
    figures = {"model": ", ".join(own.schema.tag for own, _ in members_of(model.estimator_)), "gap": f"{gap:.0e}"}
    sides = in_turns(*works, enough_seconds=1)
    return Row(name, *sides, "our `predict_proba`", figures=figures, targets={f"{_MAX_GAP:g}": gap <= _MAX_GAP})


def _input(cells, kind):
    """A column as docs/deploying.md says to give it."""
    cells = cells.astype(object)
    if kind == "category":
        return cells.fillna("").astype(str).to_numpy(object)
    if kind.startswith(("date", "calendar")):
        return (pd.to_datetime(cells, format="mixed") - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    if kind == "boolean":
        return cells.map(lambda cell: str(cell).lower() in ("true", "yes", "y", "t", "1"), "ignore").to_numpy(float)
    return pd.to_numeric(cells, "coerce").to_numpy(float)
