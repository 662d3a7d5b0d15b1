"""`manyclass export`"""

from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Model
from manyclass.cli.options.decision import Decisions
from manyclass.utils.atomic import replacing
from manyclass.utils.errors import InputError, counted, in_bytes, needed
from manyclass.utils.permissions import derived_from
from manyclass.workflows.options import NO_DECISIONS


def export(
    model_path: Model,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="Where to write the graph.")],
    decisions: Decisions = NO_DECISIONS,
) -> None:
    """Export a table's model as an ONNX graph. It runs without Python.

    manyclass export claims.model -o claims.onnx
    """
    needed("onnx", "Exporting", "onnx")
    from manyclass.export.pipeline import to_onnx
    from manyclass.io.outputs import GRAPH, check_writable
    from manyclass.runtime.classifier import ClassifierPipeline
    from manyclass.runtime.persistence import load_pipeline
    from manyclass.workflows.deciding import decision_options
    from manyclass.workflows.matching.labels import class_names

    check_writable(output, GRAPH, [model_path, *decisions.files])
    with console.showing_progress(), derived_from([model_path]):
        model = load_pipeline(model_path, for_prediction=True)
        if not isinstance(model, ClassifierPipeline) or not model.rows_are_independent:
            held = "a sequence at a time" if isinstance(model, ClassifierPipeline) else model.predicts
            raise InputError(f"{model_path} predicts {held}, which cannot be exported. Use `manyclass serve`.")
        options = decision_options(decisions, class_names(model))
        graph = to_onnx(model, options)
        with replacing(output) as file:
            size = file.write(graph.SerializeToString())
    console.note(*model.policy(options).notes)
    console.say(f"Saved {output}: {counted(len(graph.graph.input), 'input')}, {in_bytes(size)}.")
