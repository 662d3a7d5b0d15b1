"""Finding out that an output cannot be written, before the work and not after."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from manyclass.core.errors import InputError
from manyclass.files.readers.formats import format_by_name


def _is_or_holds(path: Path, output: Path) -> bool:
    if path.is_dir():
        return output.resolve().is_relative_to(path.resolve()) and (
            output.suffix == ".txt" or bool(format_by_name(output.name))
        )
    return path.exists() and output.samefile(path)


def check_writable(output: Path, inputs: Iterable[str | Path]) -> None:
    if output.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder. Name a file.")
    if output.is_file() and any(_is_or_holds(Path(path), output) for path in inputs):
        raise InputError(f"Cannot write {output}: it is also an input. Choose another name.")
    if output.exists() and not os.access(output, os.W_OK):
        raise InputError(f"Cannot write {output}: it is read-only. Choose another name.")
    if output.is_file() or not output.exists():
        try:
            tempfile.TemporaryFile(dir=output.resolve().parent).close()
        except OSError as error:
            raise InputError(
                f"Cannot write {output}: {error.strerror}. Choose a folder that exists and is writable."
            ) from error
