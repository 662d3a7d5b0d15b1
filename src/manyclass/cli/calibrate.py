"""`manyclass calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Encoder, Label, LabelMapFile, Model, ModelThreads, Weight
from manyclass.cli.options.reading import DETECTED, Data, Reading
from manyclass.io.source import Source
from manyclass.workflows.options import LabelChanges

_METHODS = (
    "The calibrator: auto, temperature, tempered_sigmoid, vector, matrix, sigmoid, isotonic, gaussian, laplace, "
    "asymmetric_gaussian or asymmetric_laplace."
)


def calibrate(
    model_path: Model,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save it; may be MODEL.")],
    method: Annotated[str, typer.Option(metavar="NAME", help=_METHODS)] = "auto",
    label: Label = None,
    label_map: LabelMapFile = None,
    weight: Weight = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Rows that share its value count once. Default: as in training."),
    ] = None,
    embeddings: Encoder = None,
    threads: ModelThreads = None,
    reading: Reading = DETECTED,
) -> None:
    """Recalibrate a model on fresh labelled rows. That refits its probabilities and thresholds, not its classifier.

    manyclass calibrate tickets.model december.csv -o tickets.model
    """
    from manyclass.workflows import calibrating
    from manyclass.workflows.scoring import ModelFile

    with console.showing_progress():
        saved, method = ModelFile.load(model_path, embeddings), method.lower().replace("-", "_")
        calibrating.calibrate(
            saved, Source(data, reading), output, method, label, weight, group, LabelChanges(label_map), threads
        )
    console.note(*saved.model.calibration_notes_)
    console.say_saved(saved.model, str(output))
