"""The commands that act on a page's findings.

A page may be shared, so a command names its files without their folders. A file that it cannot name, such as standard
input, gets a placeholder in capitals, which is explained below the steps.
"""

import csv
import io
import shlex
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from manyclass.data.table import format_cell
from manyclass.io.corrections import COLUMNS as AUDIT_COLUMNS
from manyclass.io.source import STANDARD_INPUT, ReadOptions, Source
from manyclass.io.writers import escaped
from manyclass.report.advice import N_TO_LABEL, MapForm, Step
from manyclass.report.automation import Level
from manyclass.runtime.pipeline import PipelineModel

_NEW, _FRESH, _TRAINING, _DATA, _MODEL = "NEW_FILE", "FRESH_FILE", "TRAINING_FILE", "DATA_FILE", "MODEL_FILE"
_EARLIER = {"--validation": "VALIDATION_FILE", "--corrections": "CORRECTIONS_FILE"}
_PLACEHOLDERS = {
    _NEW: "has new rows, without labels",
    _FRESH: "has labelled rows that the model has not seen",
    _TRAINING: "has the rows that it was trained on",
    _DATA: "has this page's rows",
    _MODEL: "is the model",
    **{name: f"is what training had for {flag}" for flag, name in _EARLIER.items()},
}
_MAP_HEADER = "from,to\n"
_DETECTED_TYPES = ("text", "number", "category", "boolean")
_MAX_FILES, _MAX_KEPT = 20, 3


def file_name(path: str | Path) -> str:
    """A file's name without its folder, as an argument that cannot be taken for a flag."""
    name = Path(path).resolve().name if PurePath(path).name in ("", "..") else PurePath(path).name
    return f"./{name}" if name.startswith("-") else name


def file_names(paths: Sequence[str | Path], placeholder: str) -> list[str]:
    """The names of the files as a command's arguments, or the placeholder if those would not lead back to them."""
    names = list(map(file_name, paths))
    can_be_read_again = all(path != STANDARD_INPUT and (Path(path).is_file() or Path(path).is_dir()) for path in paths)
    if can_be_read_again and 0 < len(set(names)) == len(names) <= _MAX_FILES and "".join(names).isprintable():
        return names
    return [placeholder]


def reading_flags(reading: ReadOptions) -> list[str]:
    """The flags that gave these options."""
    decimal = {None: None, True: "comma", False: "point"}[reading.decimal_comma]
    named = {"format": reading.format, "sheet": reading.sheet, "encoding": reading.encoding, "decimal": decimal}
    header = {None: [], True: ["--header"], False: ["--no-header"]}[reading.has_header]
    return [*flag_words((named | {"date-order": reading.date_order}).items()), *header]


def flag_words(pairs: Iterable[tuple[str, str | None]]) -> list[str]:
    """Each flag that has a value, and that value."""
    return [word for flag, value in pairs if value for word in (f"--{flag}", value)]


def command(text: str, *words: str) -> Step:
    """The step that runs manyclass with these arguments."""
    legend = tuple(f"{word} {_PLACEHOLDERS[word]}." for word in words if word in _PLACEHOLDERS)
    return Step(f"{text}:", shlex.join(["manyclass", *words]), legend=legend)


def _field(label: Hashable) -> str:
    """A class as a cell of a CSV file."""
    csv.writer(line := io.StringIO()).writerow([escaped(format_cell(label))])
    return line.getvalue().removesuffix("\r\n")


def audit_steps(source: Source, flags: Sequence[str], output: Path | None) -> list[Step]:
    """How to train with the corrections of an audit that had these `flags`, and wrote its table to any `output`."""
    data = [*file_names(source.paths, _DATA), *flags, *reading_flags(source.reading)]
    table = "suspects.csv" if output is None else file_name(output)
    listing = [command("Write this list to a file", "audit", *data, "-o", table)] if output is None else []
    return [*listing, command(_edit(table), "train", *data, "--corrections", table, "-o", "corrected.model")]


def _edit(table: str) -> str:
    return f"In {table}, delete each line whose suggestion is wrong, or change the suggestion. Then train with it"


@dataclass(frozen=True)
class ShellAdvice:
    """Steps on the command line, for the `model` at `path` and a page on the `rows`.

    `training` has the files that it was trained on, if those are known, and may be the `rows` themselves. Other rows
    are its validation rows if they `are_held_out`, or else new to it. `label` is their label column, if it was named.
    """

    model: PipelineModel
    path: Path
    rows: Source
    training: Source | None = None
    are_held_out: bool = False
    label: str | None = None

    def accept(self, level: Level) -> Step:
        flags = "--min-precision", str(level.precision), "-o", "decisions.csv"
        return command("To mark each row as accepted or for review", "predict", self._name, _NEW, *flags)

    def calibrate(self) -> list[Step]:
        rows = [_FRESH] if self.are_held_out else self._labelled_rows
        text = "Refit its probabilities and thresholds"
        return [command(text, "calibrate", self._name, *rows, "-o", self._output("calibrated.model"))]

    def check_labels(self) -> list[Step]:
        steps, listing, table = [], "List the disputed labels", self._output("suspects.csv")
        flags = [*self._audit_flags(), *self._earlier("--corrections"), *self._training_reading]
        if self.rows != self.training:
            text = "Correct the wrong ones in their file, and measure again"
            steps.append(command(text, "evaluate", self._name, *self._labelled_rows))
            listing = "The training rows may have wrong labels too. List them"
        if label_map := self.model.label_map:
            lines, name = (f"{_field(old)},{new and _field(new)}\n" for old, new in label_map.items()), "labels.csv"
            text = f"Save the model's label map as {self._output(name)}:"
            steps.append(Step(text, _MAP_HEADER + "".join(lines), self._output(name)))
            flags += ["--label-map", self._output(name)]
        return [
            *steps,
            command(listing, "audit", *self._training_files, *flags, "-o", table),
            self._retrain(_edit(table), "corrected.model", flags=["--corrections", table]),
        ]

    def add_rows(self) -> list[Step]:
        if self.model.input_schema_.sequence_name:  # of which `suggest` cannot choose
            return [self._retrain("Label more sequences, add them to the others, and train", "extended.model")]
        table = self._output("to-label.csv")
        flags = "--count", str(N_TO_LABEL), "-o", table
        choose = command("Choose the rows that would teach it most", "suggest", self._name, _NEW, *flags)
        more = [table] if self._can_join_a_table else []
        text = "Fill in their labels, and train with them" if more else "Label them, add them to the others, and train"
        caveat = "" if self._earlier("--validation") else ". They are hard, so add --validation for a fair estimate"
        return [choose, self._retrain(text + caveat, "extended.model", more)]

    def add_classes(self) -> list[Step]:
        if self.label or self.are_held_out or reading_flags(self.rows.reading) != self._training_reading:
            return [self._retrain("Add rows with those labels to the training rows, and train", "extended.model")]
        text = "Train with these rows too, after which they can no longer test it"
        return [self._retrain(text, "extended.model", file_names(self.rows.paths, _DATA))]

    def map_form(self, labels: list[Hashable]) -> MapForm:
        fields = list(map(_field, labels))
        return MapForm(_MAP_HEADER, [f"{own}," for own in fields], [f"{own}\n" for own in fields], "")

    def merge(self, label_map: str) -> list[Step]:
        rows, name = [_FRESH] if self.rows == self.training else self._labelled_rows, self._output("merges.csv")
        return [
            Step(f"To merge, save this label map as {name}:", label_map, name),
            self._retrain("Train with it", "merged.model", flags=["--label-map", name]),
            command("Compare them on the merged classes", "compare", self._name, self._output("merged.model"), *rows),
        ]

    @property
    def _name(self) -> str:
        return file_names([self.path], _MODEL)[0]

    def _output(self, ending: str) -> str:
        """A name after the model's, so that no command replaces it, or a file that was edited for an earlier one."""
        stem = "model" if self._name == _MODEL else self.path.name.removesuffix(".model").lstrip("-.")
        return f"{stem or 'model'}-{ending}"

    @property
    def _labelled_rows(self) -> list[str]:
        label = flag_words([("label", self.label)])
        return [*file_names(self.rows.paths, _DATA), *label, *reading_flags(self.rows.reading)]

    @property
    def _training_files(self) -> list[str]:
        return file_names(self.training.paths, _TRAINING) if self.training else [_TRAINING]

    @property
    def _training_reading(self) -> list[str]:
        return reading_flags(self.training.reading) if self.training else []

    @property
    def _can_join_a_table(self) -> bool:
        """Whether a CSV file of just the features and the label can be trained on beside the training files."""
        schema = self.model.input_schema_
        has_other_roles = schema.group_name or schema.sequence_name or schema.weight_name or schema.time_name
        return bool(self.model.features_ and self._label_names) and not (has_other_roles or self._training_reading)

    @property
    def _label_names(self) -> list[str]:
        """The label's columns; none if the format has its own label."""
        schema = self.model.input_schema_
        return schema.level_names or [name for name in schema.file_columns if name == schema.label_name]

    def _ignoring(self, features: Sequence[str | None]) -> list[str]:
        """The flags that leave out each column of training which is not among these, and has no other role."""
        schema = self.model.input_schema_
        taken = {*features, *self._label_names, schema.group_name, schema.sequence_name, schema.weight_name}
        return flag_words(("ignore", name) for name in schema.file_columns if name not in taken)

    def _earlier(self, flag: str) -> list[str]:
        """A flag that named files in training, which the model does not remember."""
        if flag not in self.model.input_schema_.file_flags:
            return []
        paths = self.rows.paths if flag == "--validation" and self.are_held_out else []
        return [word for name in file_names(paths, _EARLIER[flag]) for word in (flag, name)]

    def _retrain(self, text: str, ending: str, more: Sequence[str] = (), flags: Sequence[str] = ()) -> Step:
        """Train like this model, on its own files and any `more`."""
        earlier = [word for flag in _EARLIER for word in self._earlier(flag)]
        words = *self._training_files, *more, "--like", self._name, *earlier, *flags, *self._training_reading
        return command(text, "train", *words, "-o", self._output(ending))

    def _audit_flags(self) -> list[str]:
        """The flags that give an audit the model's label and columns, and show those if they are few."""
        schema, features = self.model.input_schema_, self.model.features_
        separators = {name.replace("_", "-"): getattr(self.model, name) for name in self.model.applied_params}
        roles = {"group": schema.group_name or schema.sequence_name, "weight": schema.weight_name}
        words = flag_words([*(("label", name) for name in self._label_names), *separators.items(), *roles.items()])
        if features is None:
            return words
        used, types = [name for name in features.used_names if name in schema.file_columns], features.types_
        typed = (("type", f"{name}={types[name]}") for name in used if types[name] not in _DETECTED_TYPES)
        kept = (("keep", name) for name in used if len(used) <= _MAX_KEPT and name not in AUDIT_COLUMNS)
        return [*words, *self._ignoring(features.input_names_), *flag_words([*typed, *kept])]
