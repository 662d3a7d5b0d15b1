"""Training again without a search: what a new model takes from an old one, and what changed between them."""

from typing import cast

from sklearn.base import clone

from manyclass.data.sparse_column import SPARSE, index_of
from manyclass.data.table import Column, Table, format_cell
from manyclass.decision.estimate import Estimate
from manyclass.features.tabular.column_types import CONSTANT, ENCODERS, ID, guess_type
from manyclass.features.tabular.encoders import Text
from manyclass.meta.blend.model import members_of
from manyclass.model_selection.search import Params
from manyclass.models.base import Learner
from manyclass.runtime.pipeline import PipelineModel
from manyclass.utils.errors import InputError, counted, listed


def chosen_models(old: PipelineModel, new: PipelineModel) -> list[Learner]:
    """Unfitted copies of the old model's estimators, which hold the parameters that its search chose."""
    models = [cast(Learner, clone(member)) for member, _ in members_of(old.estimator_)]
    for model in models:
        if "taxonomy" in model.get_params(deep=False):  # new classes come with a new tree
            model.set_params(taxonomy=getattr(new, "taxonomy", None))
    return models


def column_types(old: PipelineModel) -> dict[str, str]:
    """The type of each column that the old model reads. Numbered features have none, as they come and go."""
    types = {} if old.features_ is None else old.features_.types_
    return {
        name: kind for name, kind in types.items() if kind in ENCODERS and kind != SPARSE and index_of(name) is None
    }


def column_names(old: PipelineModel) -> list[str] | None:
    """The columns to train on again, ids among them since they tie rows together; None if they have no names."""
    if old.features_ is None or not hasattr(old, "feature_names_in_"):
        return None
    types = old.features_.types_
    sequence = list(filter(None, [old.input_schema_.sequence_name]))
    has_names = SPARSE not in types.values() and all(index_of(name) is None for name in types)
    return [name for name, kind in types.items() if kind != CONSTANT] + sequence if has_names else None


def with_old_columns(table: Table, old: PipelineModel, types: dict[str, str]) -> Table:
    """The columns that have `types`, and the old model's ids, in its order."""
    if (names := column_names(old)) is None or not table.has_names:
        return table
    if absent := [name for name in types if table.find(name) is None]:
        raise InputError(f"The old model reads {listed(absent)}, which these rows lack. Add it, or --ignore it.")
    found = {name: own for name in [*names, *types] if (own := table.find(name)) is not None}
    needed = {*types, old.input_schema_.sequence_name}
    kept = (own for name, own in found.items() if name in needed or guess_type(own, may_be_id=True) == ID)
    return table.with_columns(list({own.name: own for own in kept}.values()))


def text_settings(old: PipelineModel, column: Column) -> Params:
    """The arguments of `TextVectorizer` with which the old model read this column."""
    for encoder in old.features_.encoders_ if old.features_ else ():
        if isinstance(encoder, Text) and Table([column], True).find(encoder.name) is not None:
            n_words, shortest, longest = encoder.features.lengths_.tolist()
            characters = (shortest, longest) if longest else None
            return {"word_ngrams": n_words, "char_ngrams": characters, "punctuation": encoder.features.punctuation_}
    return {}


def changes(old: PipelineModel, new: PipelineModel) -> list[str]:
    """Sentences on how the new model's rows, classes and estimate differ from the old one's."""
    before, after = (list(map(format_cell, getattr(own, "classes_", ()))) for own in (old, new))
    gained, lost = (sorted(set(one) - set(other)) for one, other in ((after, before), (before, after)))
    parts = [f"{counted(len(gained), 'new class')} ({listed(gained, 5)})"] * bool(gained)
    parts += [f"{counted(len(lost), 'class')} gone ({listed(lost, 5)})"] * bool(lost)
    parts = parts or ["the same classes"] * bool(after)
    counts = [own.input_schema_.n_rows for own in (old, new)]
    if all(counts):
        more = counts[1] - counts[0]
        parts.insert(0, f"{abs(more):,} {'more' if more > 0 else 'fewer'} rows" if more else "as many rows")
    lines = [f"Against the old model: {'; '.join(parts)}."] * bool(parts)
    estimates: list[Estimate] = getattr(old, "estimates_", [])
    return lines + [f"The old model's estimate was {own}." for own in estimates[:1]]
