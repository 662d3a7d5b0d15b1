"""Labels that are spelled differently but equal, and so name one class."""

import re
import unicodedata
from collections.abc import Iterable

from manyclass.utils.errors import listed, warn

_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:\.0+)?")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]\.[0-9]+e[-+][0-9]{2}")  # as numpy.savetxt writes any number


def class_key(label: str) -> str:
    """A key that is equal for 1, +1 and 1.0, true and TRUE, and Unicode's forms; not for 01 and 1, or 1.1 and 1.10."""
    if not label.isascii():
        return unicodedata.normalize("NFC", label)
    if label.lower() in ("true", "false"):
        return label.lower()
    if _SCIENTIFIC.fullmatch(label) and float(label).is_integer() and abs(float(label)) < 2**53:
        return str(int(float(label)))
    return whole[1] if (whole := _WHOLE.fullmatch(label)) else label


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """Map each label that equals another to the shortest spelling of them, and warn of those."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels), key=lambda label: (len(label), label)):
        spellings.setdefault(class_key(label), []).append(label)
    merged = {other: first for first, *others in spellings.values() for other in others}
    if merged:
        warn(f"Equal labels in several spellings count as one class: {listed(dict.fromkeys(merged.values()))}.")
    return merged


class ClassNames:
    """A model's classes, to spell other labels as. One that it has in several spellings matches only as it is typed."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names, self._of_key = set(names), dict[str, str | None]()
        for name in self.names:
            key = class_key(name)
            self._of_key[key] = None if key in self._of_key else name

    def canonical(self, label: str) -> str:
        """The class's spelling of a label. One that equals no class is spelled as it first came."""
        return label if label in self.names else self._of_key.setdefault(class_key(label), label) or label
