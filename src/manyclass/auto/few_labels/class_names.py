"""The classes' names as texts, such as "card arrival" for `card_arrival` or `CardArrival`."""

import re
from collections import Counter

import numpy as np

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[\s_\-./\\|:>]+")


def names_as_texts(classes: np.ndarray) -> list[str]:
    """A text for each class. It is empty for a code, such as "7", "B" or "class_7", and for all if most are codes."""
    texts = [_SEPARATORS.sub(" ", _CAMEL_HUMP.sub(" ", own)).strip().lower() for own in map(_name_of, classes.tolist())]
    letters = ["".join(filter(str.isalpha, text)) for text in texts]
    counts = Counter(letters)
    are_telling = [counts[own] == 1 and (len(own) > 1 or not own.isascii()) for own in letters]
    has_enough = 2 * sum(are_telling) >= len(texts)
    return [text if is_telling and has_enough else "" for text, is_telling in zip(texts, are_telling, strict=True)]


def _name_of(label: object) -> str:
    return label if isinstance(label, str) else ""
