"""Merging, renaming and dropping classes."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np

from manyclass.core.targets.class_spelling import class_key
from manyclass.format.schema import Cached, Schema, Strings
from manyclass.utils.errors import InputError, listed, quoted

DROPPED = ""


class LabelMap(Cached):
    """Each of the `sources` becomes its entry in `targets`. Labels are spelled as in a text file.

    No target is mapped again, so labels that are already mapped stay as they are, and a later file may hold either.
    """

    schema = Schema("label-map", 1, {"sources": Strings("labels"), "targets": Strings("labels")})

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        found: dict[str, tuple[str, str]] = {}
        for source, target in pairs:
            if (earlier := found.setdefault(_key(source), (source, target))[1]) != target:
                raise InputError(f"{quoted(source)} is mapped both to {listed([earlier, target])}. Keep one of them.")
        changed = [(source, target) for source, target in found.values() if _key(source) != _key(target)]
        self.sources, self.targets = [own[0] for own in changed], [own[1] for own in changed]
        for source, target in changed:
            if (further := self(target)) != target:
                raise InputError(
                    f"{quoted(source)} is mapped to {quoted(target)}, and that to {quoted(further)}. Map each label "
                    "straight to its last name, which must not be an old one that changes."
                )

    @classmethod
    def of(cls, mapping: Mapping[Hashable, object] | None) -> Self:
        """From a user's dict, in which None drops a class."""
        if not (mapping is None or hasattr(mapping, "items")):
            raise InputError(
                f"label_map got a {type(mapping).__name__}. Give a dict from old label to new, or to None."
            )
        pairs = () if mapping is None else mapping.items()
        return cls((str(old), DROPPED if new is None or new != new else str(new)) for old, new in pairs)

    @cached_property
    def _target_of(self) -> dict[str, str]:
        return dict(zip(map(_key, self.sources), self.targets, strict=True))

    def __call__(self, label: str) -> str:
        return self._target_of.get(_key(label), label)

    def __bool__(self) -> bool:
        return bool(self.sources)

    def items(self) -> list[tuple[str, str]]:
        return list(zip(self.sources, self.targets, strict=True))

    def then(self, later: "LabelMap") -> "LabelMap":
        """The map that applies this one and then `later`, whose own word on a label counts."""
        earlier = [(source, later(target)) for source, target in self.items() if later(source) == source]
        return LabelMap([*earlier, *later.items()])

    def joined(self, other: "LabelMap") -> "LabelMap":
        """The map that merges all that either merges, under the names of `other`, and drops what `other` drops."""
        name_of: dict[str, str] = {}

        def name(label: str) -> str:
            while _key(label) in name_of:
                label = name_of[_key(label)]
            return label

        merges = [pair for own in (other, self) for pair in own.items() if pair[1] != DROPPED]
        others_names = set(map(_key, other.targets))
        for pair in merges:
            lost, kept = sorted(map(name, pair), key=lambda label: _key(label) in others_names)
            if _key(lost) != _key(kept):
                name_of[_key(lost)] = kept
        dropped = {source: target for source, target in other.items() if target == DROPPED}
        names = {label: name(label) for pair in merges for label in pair if other(label) != DROPPED}
        return LabelMap([*((old, other(new) and new) for old, new in names.items()), *dropped.items()])

    def applied(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new labels, and a mark on those that are dropped, which stay as they were."""
        cells = labels.tolist()
        changes = {own: new for own in set(cells) if (new := self(str(own))) != str(own)}
        is_dropped = np.array([changes.get(own) == DROPPED for own in cells], bool)
        return in_type_of(labels, [changes.get(own) or own for own in cells]), is_dropped

    def described(self) -> str:
        """What it does, as the end of a sentence."""
        sources_of: dict[str, list[str]] = {}
        for source, target in self.items():
            sources_of.setdefault(target, []).append(source)
        dropped = sources_of.pop(DROPPED, [])
        parts = [f"turns {listed(own, 3)} into {quoted(target)}" for target, own in list(sources_of.items())[:3]]
        parts += [f"makes {len(sources_of) - 3:,} more such changes"] * (len(sources_of) > 3)
        return "; ".join(parts + [f"drops {listed(dropped, 3)}"] * bool(dropped))


def _key(label: str) -> str:
    return class_key(label.strip())


def in_type_of(labels: np.ndarray, changed: list[object]) -> np.ndarray:
    """`changed` is `labels` with strings in some places. Gives it as numbers if all still are, and else as strings."""
    if changed == labels.tolist():
        return labels
    names = [class_key(str(own)) if labels.dtype.kind in "iuf" else str(own) for own in changed]
    if labels.dtype.kind in "iuf" and all(own.removeprefix("-").isdecimal() and len(own) < 19 for own in set(names)):
        return np.array(names).astype(np.int64)
    return np.array(names, dtype=object)
