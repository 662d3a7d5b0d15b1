"""The flags that say how to learn, which `train` and `audit` share."""

import contextlib
import json
from typing import Annotated, Any

import typer

from manyclass.utils.errors import InputError, quoted

Repeated = list[str] | None

_ESTIMATORS = (
    "auto, logistic, linear-svm, boosting, forest, kernel-svm, neighbors, gaussian-discriminant, decision-tree, "
    "naive-bayes, perceptron, label-tree, hierarchical, one-vs-all, one-vs-one, or output-codes; to train on numbers, "
    "robust-regression."
)


Estimator = Annotated[str, typer.Option(metavar="NAME", help=_ESTIMATORS)]
Param = Annotated[Repeated, typer.Option(metavar="KEY=VALUE", help="Pin a parameter, such as C=10.")]
Ignore = Annotated[Repeated, typer.Option(metavar="COLUMN", help="Leave a column out.")]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Rows to hold out together.")]
Types = Annotated[
    Repeated,
    typer.Option(
        "--type",
        metavar="COLUMN=TYPE",
        help="text, category, number, boolean, date, date-dmy, date-mdy, time, protein, dna or image.",
    ),
]
Embeddings = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FOLDER", help="A pretrained encoder of texts or images. A name is fetched from Hugging Face."
    ),
]
Prompt = Annotated[
    str | None, typer.Option(metavar="TEXT", help='What the encoder reads before each text, such as "query: " for e5.')
]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the folds and solvers.")]


def parameters(param: Repeated) -> dict[str, Any]:
    texts = _pairs(param, "--param", "C=10", split=str.partition)
    return {key: text if key == "reference_class" else _value(text) for key, text in texts.items()}


def with_typed_reference(params: dict[str, Any], labels: Any) -> dict[str, Any] | None:
    """Labels from Parquet keep their type, so a class that a parameter names must take it too."""
    from manyclass.data.table import format_cell

    if (reference := params.get("reference_class")) is None:
        return params or None
    matches = (cell for cell in labels.cells.tolist() if format_cell(cell) == reference)
    return params | {"reference_class": next(matches, reference)}


def column_types(types: Repeated) -> dict[str, str]:
    return _pairs(types, "--type", "zip=category")


def with_own_names(types: dict[str, str], rows: Any) -> dict[str, str]:
    """A file without a header has its columns pointed at by number. Tokens are text, to serve new words too."""
    own = {name: "text" for name in rows.features.names if name == rows.file.tokens}
    return own | {name if rows.file.has_names else rows.name_of(name): kind for name, kind in types.items()}


def _pairs(settings: Repeated, option: str, example: str, split: Any = str.rpartition) -> dict[str, str]:
    pairs = {}
    for setting in settings or []:
        key, _, value = split(setting, "=")
        if not key or not value:
            raise InputError(f"{option} got {quoted(setting)}. It takes a name and a value, as in {option} {example}.")
        pairs[key.strip()] = value.strip()
    return pairs


def _value(text: str) -> Any:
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
