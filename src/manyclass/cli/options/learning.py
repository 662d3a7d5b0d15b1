"""The flags that say how to learn, which `train` and `audit` share."""

import contextlib
import json
from collections.abc import Callable
from typing import Annotated

import typer

from manyclass.catalog import FAMILIES
from manyclass.cli.options.common import Repeated, Weight
from manyclass.utils.errors import InputError, quoted
from manyclass.workflows.options import LearningOptions

_NAMES = ", ".join(name for name in FAMILIES if name != "robust-regression")
_ESTIMATORS = f"The model family: auto, {_NAMES}; or for a numeric label, robust-regression."
_TYPES = (
    "Override a column's inferred type: text, category, number, boolean, date, date-dmy, date-mdy, calendar, time, "
    "protein, dna or image."
)
_EMBEDDINGS = "A pretrained encoder of texts or images. A name is fetched from Hugging Face."
_PROMPT = 'A prefix for each text that the encoder reads, such as "query: " for e5.'


def _learning(
    estimator: Annotated[str, typer.Option(metavar="NAME", help=_ESTIMATORS)] = "auto",
    param: Annotated[Repeated, typer.Option(metavar="KEY=VALUE", help="Fix a hyper-parameter, such as C=10.")] = None,
    ignore: Annotated[Repeated, typer.Option(metavar="COLUMN", help="Leave a column out.")] = None,
    weight: Weight = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep rows that share its value in one fold.")
    ] = None,
    types: Annotated[Repeated, typer.Option("--type", metavar="COLUMN=TYPE", help=_TYPES)] = None,
    embeddings: Annotated[str | None, typer.Option(metavar="NAME|FOLDER", help=_EMBEDDINGS)] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help=_PROMPT)] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use. Default: all cores.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")] = 0,
) -> LearningOptions:
    texts = _pairs(param, "--param", "C=10", str.partition)
    params = {key: text if key == "reference_class" else _value(text) for key, text in texts.items()}
    typed = _pairs(types, "--type", "zip=category", str.rpartition)
    return LearningOptions(estimator, params, ignore or [], weight, group, typed, embeddings, prompt, threads, seed)


Learning = Annotated[LearningOptions, _learning]


def _pairs(settings: Repeated, flag: str, example: str, split: Callable[[str, str], tuple[str, ...]]) -> dict[str, str]:
    pairs = {}
    for setting in settings or []:
        key, _, value = split(setting, "=")
        if not key or not value:
            raise InputError(f"{flag} got {quoted(setting)}. It takes a name and a value, as in {flag} {example}.")
        pairs[key.strip()] = value.strip()
    return pairs


def _value(text: str) -> object:
    """A number, JSON, a word such as True, numbers with commas between, or failing those the text itself."""
    if text.lower() == "none":
        return None
    for parse in (
        int,
        float,
        json.loads,
        lambda word: json.loads(word.lower()),
        lambda word: [*map(float, word.split(","))],
    ):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text
