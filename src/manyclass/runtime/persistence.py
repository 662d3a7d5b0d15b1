"""`save` and `load`. `docs/model-file.md` has the format."""

import os
from pathlib import Path
from typing import Any

from manyclass import catalog
from manyclass.features.embeddings.pretrained.record import Pretrained
from manyclass.format.archive import write_archive
from manyclass.format.reading import read_model
from manyclass.format.records import recorded
from manyclass.format.schema import Serializable, parts_of
from manyclass.utils.errors import InputError, warn


def save(model: Serializable, path: str | os.PathLike[str]) -> None:
    """Write a fitted manyclass `model` to the file `path`. An existing file is replaced only once the new one is whole.

    >>> import manyclass as mc, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mc.save(mc.LinearSVM().fit([[0], [3]], ["low", "high"]), f"{folder}/my.model")
    ...     mc.load(f"{folder}/my.model").predict([[4]]).tolist()
    ['high']
    """
    most = getattr(model, "max_size", None)
    size = write_archive(Path(path), *recorded(model, is_tight=bool(most)), is_tight=bool(most))
    if most and size > most:
        warn(f"{path} takes {size:,} bytes, which is over the model's maximum of {most:,.0f}. Train it again.")


def load(path: str | os.PathLike[str], *, embeddings: str | os.PathLike[str] | None = None) -> Any:  # noqa: ANN401
    """Read what `save` wrote to `path`. No code in the file is run; a damaged or foreign file raises ValueError.

    A pretrained encoder is looked for on this machine, where training had it. `embeddings` names a folder with a copy
    of it instead, or its name on Hugging Face, which allows a download.
    """
    return _with_encoder(read_model(Path(path), catalog.estimator_class), embeddings)


def load_pipeline(
    path: str | os.PathLike[str],
    embeddings: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    for_prediction: bool = False,
) -> Any:  # noqa: ANN401 (the file decides the class)
    """Load a model that reads a table's columns, and refuse any other.

    With `for_prediction`, the result is only the fitted half of its estimator, which needs far fewer imports.
    """

    def refuse(held: str) -> None:
        remedy = "Use it from Python, or run `manyclass train`."
        raise InputError(f"{path} holds {held}, which cannot read a file's columns. {remedy}")

    def check_tag(tag: str) -> None:
        if tag in catalog.PUBLIC and tag != "auto":
            refuse(f"a bare {catalog.PUBLIC[tag].rpartition('.')[2]}")

    class_of = catalog.model_class if for_prediction else catalog.estimator_class
    model: Any = _with_encoder(read_model(Path(path), class_of, check_tag), embeddings)
    if getattr(model, "features_", None) is None:
        refuse("a model of sparse matrices")
    model.n_jobs = n_jobs or model.n_jobs
    return model


def _with_encoder(model: Serializable, embeddings: str | os.PathLike[str] | None) -> Serializable:
    for record in parts_of(model, Pretrained) if embeddings is not None else ():
        record.source = os.fspath(embeddings or "")
    return model
