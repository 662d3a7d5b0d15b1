"""Which columns a model of trees relies on."""

import numpy as np

from manyclass.explanations.subject import Subject
from manyclass.features.plain import importances_by_input
from manyclass.models.tree_classifier import TreeClassifier


def important_columns(subject: Subject, max_columns: int) -> list[tuple[str, float]]:
    """The columns whose splits gained most in training, each with its fraction of the gain. Other models have none."""
    if not isinstance(subject.model, TreeClassifier):
        return []
    fractions = importances_by_input(subject.model._column_gains(), subject.features)
    name_of = subject.features._names.__getitem__ if subject.features else subject.feature_name
    ranked = np.argsort(-fractions, kind="stable")[:max_columns].tolist()
    return [(name_of(column), float(fractions[column])) for column in ranked if fractions[column] > 0]
