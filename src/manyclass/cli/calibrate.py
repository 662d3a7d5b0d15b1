"""`manyclass calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli.options.common import Encoder, Label, Model, Weight
from manyclass.cli.options.reading import DETECTED, Data
from manyclass.cli.output import console
from manyclass.io.source import ReadOptions, Source
from manyclass.utils import progress
from manyclass.utils.permissions import derived_from

_METHODS = (
    "auto, temperature, tempered_sigmoid, vector, matrix, sigmoid, isotonic, gaussian, laplace, asymmetric_gaussian "
    "or asymmetric_laplace."
)


def calibrate(
    model_path: Model,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save it; may be MODEL.")],
    method: Annotated[str, typer.Option(metavar="NAME", help=_METHODS)] = "auto",
    label: Label = None,
    weight: Weight = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Rows that share it are one trial. Default: as in training.")
    ] = None,
    embeddings: Encoder = None,
    reading: ReadOptions = DETECTED,
) -> None:
    """Refit a model's probabilities and thresholds on fresh labelled rows."""
    with console.showing_progress(), derived_from([model_path, *data]):
        from manyclass.cli.kinds import kind_of
        from manyclass.io.labelled import Roles
        from manyclass.io.outputs import MODEL, check_writable
        from manyclass.meta.calibrated.mixin import check_method
        from manyclass.runtime.persistence import load_pipeline, save

        check_method(method := method.lower().replace("-", "_"))
        check_writable(output, MODEL, data)
        model = load_pipeline(model_path, embeddings)
        kind = kind_of(model, model_path)
        progress.report(f"Reading {(source := Source(data, reading))}")
        kind.calibrate(source, label, Roles(weight=weight, group=group), method)
        save(model, output)
    for line in model.calibration_notes_:
        console.note(line)
    console.say(f"Saved {output}.{kind.expectation}")
