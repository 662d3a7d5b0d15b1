"""A fitted pipeline in a few lines, for the end of `train`, a repr and a notebook."""

import html

from manyclass.decision.estimate import expectation
from manyclass.meta.blend.model import members_of
from manyclass.runtime.pipeline import PipelineModel


def model_name(model: PipelineModel) -> str:
    """The chosen model in words."""
    if (board := getattr(model, "leaderboard_", None)) is None:
        return model.estimator_.schema.tag
    tags = [own.schema.tag for own, _ in members_of(model.estimator_)]
    chosen = board.candidates[board.winner]
    is_winner = (
        len(tags) > 1 or tags[0] in chosen or tags[0] in ("foreign", "multi-label")
    )  # shrinking may have taken another
    return chosen if is_winner else tags[0]


def brief_notes(model: PipelineModel) -> list[str]:
    """The data, the chosen model, and whatever was cut to fit a limit."""
    return list(model.brief_notes_) or [model.notes_[0], f"Chose {model_name(model)}."]


def as_html(model: PipelineModel) -> str:
    """The brief notes and the estimate, with all the notes folded away beneath them."""
    estimates = getattr(model, "estimates_", None)
    brief = brief_notes(model) + ([expectation(estimates)] if estimates else [])
    lines, notes = ("<br>".join(map(html.escape, own)) for own in (brief, model.notes_))
    return f"<p>{lines}</p><details><summary>How it was chosen</summary><p>{notes}</p></details>"
