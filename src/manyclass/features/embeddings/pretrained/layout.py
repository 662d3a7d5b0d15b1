"""The files in which sentence-transformers saves a model, and how to read its settings."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from manyclass.features.embeddings.pretrained.hub import CONFIG, MODULES, Snapshot
from manyclass.utils.errors import InputError, quoted

TOKENISER, TOKENISER_SETTINGS = "tokenizer.json", "tokenizer_config.json"
MODEL_SETTINGS = "config_sentence_transformers.json"
TRANSFORMER_SETTINGS = r"sentence_[\w-]+_config\.json"
POOLING_SETTINGS = r"\w*Pooling/config\.json"
WEIGHTS = r"model(-\d+-of-\d+)?\.safetensors"
_PACKAGE = r"^sentence_transformers\.(\w+\.)*"
_SETTINGS = "|".join([CONFIG, MODULES, MODEL_SETTINGS, TOKENISER_SETTINGS, TRANSFORMER_SETTINGS, POOLING_SETTINGS])


class Step(NamedTuple):
    """One of a model's modules. `kind` is its class, with the package unless that is sentence-transformers."""

    kind: str
    folder: PurePosixPath


def _matching(snapshot: Snapshot, pattern: str) -> list[str]:
    return [file for file in snapshot.listing if re.fullmatch(pattern, file)]


def has_safetensors(snapshot: Snapshot) -> bool:
    return bool(_matching(snapshot, f"(.*/)?{WEIGHTS}"))


def settings_files(snapshot: Snapshot) -> list[str]:
    return _matching(snapshot, _SETTINGS)


def settings(snapshot: Snapshot, pattern: str) -> dict[str, Any]:
    """The JSON of the first file that matches, or an empty dict."""
    return next((json.loads(snapshot.path(file).read_bytes()) for file in _matching(snapshot, pattern)), {})


def step_settings(snapshot: Snapshot, step: Step, pattern: str = CONFIG) -> dict[str, Any]:
    """As `settings`, within a step's folder."""
    return settings(snapshot, re.escape(f"{step.folder}/").removeprefix(r"\./") + pattern)


def steps(snapshot: Snapshot) -> list[Step]:
    """The modules in the order that they run. A bare transformer lists none."""
    with reading_settings(snapshot):
        modules: Any = settings(snapshot, MODULES)  # the one file that holds a list
        return [Step(re.sub(_PACKAGE, "", own["type"]), PurePosixPath(own.get("path", ""))) for own in modules]


@contextlib.contextmanager
def reading_settings(snapshot: Snapshot) -> Iterator[None]:
    """Turn the faults of malformed settings into an error that names the encoder."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"The encoder {quoted(snapshot.name)} has settings that cannot be read. Copy it again."
        ) from error
