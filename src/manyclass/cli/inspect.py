"""`manyclass inspect`"""

from typing import Annotated, Any

import typer

from manyclass.cli.options.common import Model
from manyclass.cli.output import console
from manyclass.utils.errors import listed

_MAX_SHOWN = 50


def inspect(
    model_path: Model,
    rules: Annotated[int, typer.Option(min=0, metavar="N", help="How many rules of a tree to show.")] = _MAX_SHOWN,
    features: Annotated[int, typer.Option(min=0, metavar="N", help="How many telling features for each class.")] = 5,
) -> None:
    """Show what a model holds, what marks each class, and how it was chosen."""
    from manyclass.features.embeddings.pretrained.record import Pretrained
    from manyclass.format.schema import parts_of
    from manyclass.runtime.persistence import load

    model = load(model_path)
    facts = [("model", " ".join(repr(getattr(model, "estimator_", model)).split()))]
    if hasattr(model, "classes_"):
        facts.append(("classes", f"{len(model.classes_):,}: {listed(model.classes_, _MAX_SHOWN)}"))
    if label := hasattr(model, "input_schema_") and model.input_schema_.label_name:
        facts.append(("label column", console.short(label)))
    facts += [("encoder", name) for name in dict.fromkeys(map(str, parts_of(model, Pretrained)))]
    if getattr(model, "accuracy_", None) is not None:
        facts.append(("held-out accuracy", f"{model.accuracy_:.2%}"))
    if getattr(model, "micro_f1_", None) is not None:
        facts.append(("held-out micro-F1", f"{model.micro_f1_:.3f}"))
    facts += [(f"expected {own.metric}", str(own)) for own in getattr(model, "estimates_", ())]
    if getattr(model, "summary_", None) is not None:
        facts += [("calibration", model.method_), ("temperature", f"{model.temperature_:.3g}")]
    console.say(f"{model_path} ({model_path.stat().st_size / 1e6:.2f} MB)")
    console.say_table(facts, "<<")
    if types := getattr(getattr(model, "features_", model), "types_", None):
        console.say()
        console.say("Columns:")
        more = [(f"and {len(types) - _MAX_SHOWN:,} more", "")] if len(types) > _MAX_SHOWN else []
        console.say_table(
            [*((console.short(name), kind) for name, kind in list(types.items())[:_MAX_SHOWN]), *more], "<<"
        )
    if rules and hasattr(tree := getattr(model, "estimator_", model), "rules"):
        lines = tree.rules(rules) if tree is model else model.tree_rules(rules)
        console.say()
        console.say("Rules, with the share of each one's rows that it gets right:")
        for line in lines:
            console.say(f"  {line}")
        if hidden := tree.get_n_leaves() - len(lines):
            console.say(f"  and {hidden:,} more; --rules {tree.get_n_leaves()} shows them all")
    if features and hasattr(model, "classes_"):
        _say_features(model, features)
    if notes := getattr(model, "notes_", None):
        console.say()
        console.say("How it was trained:")
        console.say_table([[line] for line in notes], "<")


def _say_features(model: Any, most: int) -> None:
    from manyclass.explanations.model_view import ModelView
    from manyclass.explanations.top_features import important_columns, top_features

    if hasattr(model, "top_features"):
        subject, found = ModelView(model.estimator_, model.features_), model.top_features(most)
    elif (classifier := getattr(model, "estimator_", model)) is not None and hasattr(classifier, "additive_scores"):
        subject = ModelView(classifier, getattr(classifier, "table_", None))
        found = top_features(subject, None, most)
    else:
        return
    if columns := important_columns(subject, _MAX_SHOWN):
        console.say()
        console.say("Importance of the columns, as a fraction of what all splits gained:")
        console.say_table([(console.short(name), f"{fraction:.1%}") for name, fraction in columns], "<>")
    if any(found):
        console.say()
        console.say("Most telling features:")
        console.say_table(
            [(console.short(label), ", ".join(names)) for label, names in zip(model.classes_, found, strict=True)], "<<"
        )
