"""Changing a file's labels as they are read: first by corrections, row by row, and then by a label map."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from manyclass.core.targets.class_spelling import class_key
from manyclass.core.targets.label_map import DROPPED, LabelMap, in_type_of
from manyclass.data.table import Column, Table, label_key, name_key
from manyclass.io.corrections import Corrections
from manyclass.io.source import Source, display_name
from manyclass.io.tables import read_small_table
from manyclass.io.writers import unescaped
from manyclass.utils.errors import InputError, counted, listed, warn

_HEADERS = ("from", "to"), ("old", "new")


def read_label_map(path: str) -> LabelMap:
    """Read a table with the columns from and to. Without a header, they come in that order."""
    table = read_small_table(path, _HEADERS[0], may_be_empty=True)
    by_word = {name_key(own.name).replace("_", " ").partition(" ")[0]: own for own in table.columns}
    if names := next((own for own in _HEADERS if set(own) <= set(by_word)), None):
        old, new = (by_word[name].strings() for name in names)
    elif len(table.columns) == 2:
        old, new = ([own.name.replace("unnamed 2", DROPPED), *own.strings()] for own in table.columns)
    else:
        name, columns = display_name(path), listed(table.names)
        raise InputError(f'{name} has the columns {columns}. A label map needs two, named "from" and "to".')
    with Source([path]).errors_with_location():
        pairs = ((unescaped(one.strip()), unescaped(other.strip())) for one, other in zip(old, new, strict=True))
        return LabelMap(pair for pair in pairs if pair[0])


def _speller(labels: Iterable[str]) -> Callable[[str], str]:
    """A function that spells a label as one of `labels`, if it differs from that only in case or spacing."""
    known = set(labels)
    alike = {label_key(own): own for own in sorted(known) if len(own) > 1}  # "a" and "A" are classes of handwriting
    return lambda label: label if label in known else alike.get(label_key(label), label)


def spelled_like(label_map: LabelMap, labels: Iterable[str]) -> LabelMap:
    """The map in the spelling of `labels`."""
    spelled = _speller(labels)
    pairs = [(spelled(source), target) for source, target in label_map.items()]
    renamed = {source for source, _ in pairs}
    return LabelMap((old, new if spelled(new) in renamed else spelled(new)) for old, new in pairs)


@dataclass
class Relabelling:
    """The changes to one source's labels. `remembered` comes from a model, and `given` from the user.

    The first rows that it sees, and a model's `classes`, settle the spelling of `given`.
    """

    remembered: LabelMap = field(default_factory=LabelMap)
    given: LabelMap = field(default_factory=LabelMap)
    corrections: list[Corrections] = field(default_factory=list)
    classes: Sequence[str] = ()
    _seen: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.remembered or self.given or self.corrections)

    @property
    def label_map(self) -> LabelMap:
        return self.remembered.then(self.given)

    def applied(self, table: Table, labels: Column, separator: str | None) -> tuple[Column, np.ndarray]:
        """The new labels of a `table`, and a mark on the rows that are dropped. A `separator` joins sets of labels."""

        def members(cell: str) -> list[str]:
            return [own.strip() for own in cell.split(separator)] if separator else [cell]

        is_first = not self._seen
        self._seen.update(*map(members, labels.distinct[0]))
        if is_first:
            self.given = spelled_like(self.given, [*self.classes, *self._seen])
        label_map = self.label_map
        if self.corrections:
            cells, spelled = labels.cells.tolist(), _speller([*self._seen, *label_map.targets])
            for place, label in (found for own in self.corrections for found in own.among(table)):
                cells[place] = (separator or "").join(map(spelled, members(label)))
            labels = replace(labels, cells=in_type_of(labels.cells, cells))
        if separator is None:
            mapped, is_dropped = label_map.applied(labels.cells)
            return replace(labels, cells=mapped), is_dropped
        names, places = labels.distinct
        joined = [separator.join(dict.fromkeys(filter(None, map(label_map, members(name))))) for name in names]
        return replace(labels, cells=np.array(joined, object)[places]), np.zeros(len(labels), bool)

    def notes(self) -> list[str]:
        """Sentences on what the corrections and the label map do."""
        lines = [f"{own.name} corrects {counted(own.count, 'label')}." for own in self.corrections]
        caution = (
            "Suggestions that nobody has checked agree with the model, and so raise its estimate but not its accuracy."
        )
        lines += [caution] * any(own.count for own in self.corrections)
        return lines + [f"The label map {own.described()}." for own in [self.label_map] if own]

    def finish(self) -> None:
        """Once all rows are read, refuse corrections that found no row, and warn of a map that found no label."""
        for own in self.corrections:
            own.check_all_applied()
        known = set(map(class_key, [*self._seen, *self.classes, *self.remembered.targets]))
        if absent := [own for own in self.given.sources if class_key(own) not in known]:
            warn(f"The label map names {listed(absent)}, which no row has. Check the spelling.")
