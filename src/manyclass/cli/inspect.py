"""`manyclass inspect`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from manyclass.cli import console
from manyclass.cli.options.common import Model
from manyclass.utils.errors import listed

if TYPE_CHECKING:
    from manyclass.auto.explaining import ExplainMixin
    from manyclass.format.schema import Serializable
    from manyclass.models.model import ClassifierModel

_MAX_SHOWN = 50


def inspect(
    model_path: Model,
    rules: Annotated[int, typer.Option(min=0, metavar="N", help="How many rules of a tree to show.")] = _MAX_SHOWN,
    features: Annotated[int, typer.Option(min=0, metavar="N", help="How many telling features for each class.")] = 5,
) -> None:
    """Describe a model and how it was chosen. It lists the classes, the columns, and each class's most telling
    features.

    manyclass inspect tickets.model --features 10
    """
    from manyclass.auto.explaining import ExplainMixin
    from manyclass.features.tabular.model import TableEncoder
    from manyclass.models.tree.estimator import DecisionTree
    from manyclass.runtime.persistence import load
    from manyclass.runtime.pipeline import PipelineModel

    model = load(model_path)
    inner = getattr(model, "estimator_", model)
    console.say(f"{model_path} ({model_path.stat().st_size / 1e6:.2f} MB)")
    console.say_table([("model", " ".join(repr(inner).split())), *_facts(model)], "<<")
    if isinstance(encoder := model.features_ if isinstance(model, PipelineModel) else model, TableEncoder):
        types = [(console.short(name), kind) for name, kind in encoder.types_.items()]
        more = [(f"and {len(types) - _MAX_SHOWN:,} more", "")] if len(types) > _MAX_SHOWN else []
        console.say_section("Columns:", types[:_MAX_SHOWN] + more, "<<")
    if rules and isinstance(inner, DecisionTree):
        lines = model.tree_rules(rules) if isinstance(model, ExplainMixin) else inner.rules(rules)
        if hidden := inner.get_n_leaves() - len(lines):
            lines.append(f"and {hidden:,} more; --rules {inner.get_n_leaves()} shows them all")
        console.say()
        console.say("Rules, with the share of each one's rows that it gets right:")
        for line in lines:
            console.say(f"  {line}")
    if features:
        _say_features(model, inner, features)
    if isinstance(model, PipelineModel):
        console.say_section("How it was trained:", [[line] for line in model.notes_], "<")


def _facts(model: "Serializable") -> Iterator[tuple[str, str]]:
    """Yield the name and value of each fact that this kind of model has."""
    from manyclass.features.embeddings.pretrained.record import Pretrained
    from manyclass.format.schema import parts_of
    from manyclass.meta.calibrated.model import CalibratedModel
    from manyclass.runtime.pipeline import PipelineModel

    if hasattr(model, "classes_"):
        yield "classes", f"{len(model.classes_):,}: {listed(model.classes_, _MAX_SHOWN)}"
    if isinstance(model, PipelineModel) and model.input_schema_.label_name:
        yield "label column", console.short(model.input_schema_.label_name)
    yield from (("encoder", name) for name in dict.fromkeys(map(str, parts_of(model, Pretrained))))
    for name, attribute, form in (("accuracy", "accuracy_", ".2%"), ("micro-F1", "micro_f1_", ".3f")):
        if (value := getattr(model, attribute, None)) is not None:
            yield f"held-out {name}", format(value, form)
    yield from ((f"expected {own.metric}", str(own)) for own in getattr(model, "estimates_", ()))
    if isinstance(model, CalibratedModel) and model.summary_ is not None:
        yield from (("calibration", model.method_), ("temperature", f"{model.temperature_:.3g}"))


def _say_features(model: "ClassifierModel | ExplainMixin", inner: object, count: int) -> None:
    """Print the importance of the columns, and the top features of each class."""
    from manyclass.auto.explaining import ExplainMixin
    from manyclass.explanations.model_view import views_of
    from manyclass.explanations.top_features import important_columns, top_features
    from manyclass.models.base import Classifier
    from manyclass.models.tabular.model import TabularModel

    if isinstance(model, ExplainMixin):
        views, found = views_of(model.estimator_, model.features_), model.top_features(count)
    elif isinstance(inner, Classifier):
        views = views_of(inner, inner.table_ if isinstance(inner, TabularModel) else None)
        found = top_features(views, None, count)
    else:
        return
    columns = [(console.short(name), f"{fraction:.1%}") for name, fraction in important_columns(views, _MAX_SHOWN)]
    console.say_section("Importance of the columns, as a fraction of what all splits gained:", columns, "<>")
    if any(found):
        rows = [(console.short(label), ", ".join(names)) for label, names in zip(model.classes_, found, strict=True)]
        console.say_section("Most telling features:", rows, "<<")
