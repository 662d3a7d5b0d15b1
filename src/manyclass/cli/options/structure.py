"""The flags of `train` that say what kind of label there is, and the model that each kind gets."""

import contextlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyclass.utils.errors import InputError

if TYPE_CHECKING:
    from manyclass.io.labelled import Labelled
    from manyclass.io.labels import Label

Labels = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="The column to predict, unless the format has its own. Several are a tree's levels, top first.",
    ),
]
PathSeparator = Annotated[str | None, typer.Option(metavar="TEXT", help="Labels are paths, with this between levels.")]
Taxonomy = Annotated[str | None, typer.Option(metavar="FILE", help="A tree of the labels: columns child and parent.")]
LabelSeparator = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Rows have any number of labels, joined by this.")
]
Sequence = Annotated[str | None, typer.Option(metavar="COLUMN", help="Consecutive rows that share it form a sequence.")]


@dataclass(frozen=True)
class LabelStructure:
    labels: list[str]
    path_separator: str | None
    taxonomy: str | None
    label_separator: str | None
    sequence: str | None
    is_number: bool

    def __post_init__(self) -> None:
        if "" in (self.path_separator, self.label_separator):
            raise InputError("A separator cannot be empty. Give it in quotation marks, as in '|'.")
        if len(set(self.labels)) < len(self.labels):
            raise InputError("--label names a column twice. Name each level once.")
        of_tree = {"Several --label": self.labels[1:], "--taxonomy": self.taxonomy}
        given = {
            **(of_tree if any(of_tree.values()) else {"--path-separator": self.path_separator}),
            "--label-separator": self.label_separator,
            "--sequence": self.sequence,
            "a regression": self.is_number,
        }
        if len(kinds := [flag for flag, value in given.items() if value]) > 1:
            raise InputError(f"{kinds[0]} cannot go with {kinds[1]}: a model has one kind of label. Leave one out.")

    @property
    def label(self) -> "Label":
        from manyclass.io.labels import Label

        separator = self.label_separator or self.path_separator
        return Label(self.labels, separator, are_sets=bool(self.label_separator), is_number=self.is_number)

    def check(self, estimator: str, **settings: Any) -> None:
        """Before the file is read, which may yet turn out to hold sets of labels."""
        try:
            self.model(estimator, **settings)
        except InputError:
            with contextlib.suppress(InputError):
                replace(self, label_separator="|").model(estimator, **settings)
                return
            raise

    def as_read(self, rows: "Labelled") -> "LabelStructure":
        """With the file's own names for the columns, and its sets of labels or its sentences."""
        if rows.label.are_sets and (self.taxonomy or self.sequence):
            raise InputError("The file gives several labels a row, so they cannot form a tree or a sequence. Keep one.")
        return replace(
            self,
            labels=list(map(rows.name_of, self.labels)),
            label_separator=rows.label.separator if rows.label.are_sets else None,
            path_separator=rows.label.separator if self.labels[1:] else self.path_separator,
            sequence=rows.sequence,
        )

    def model(self, estimator: str, **settings: Any) -> Any:
        """Unfitted, with its estimator and parameters checked."""
        from manyclass.auto.classifier import AutoChain, AutoClassifier
        from manyclass.auto.label_sets import AutoLabelSets
        from manyclass.auto.regressor import TableRegression
        from manyclass.io.class_tables import read_taxonomy

        model: Any
        if self.is_number:
            model = TableRegression(**{name: settings[name] for name in TableRegression().get_params()})
        elif self.label_separator:
            model = AutoLabelSets(estimator, label_separator=self.label_separator, **settings)
        elif self.sequence:
            model = AutoChain(estimator, **settings)
        else:
            links = read_taxonomy(self.taxonomy, self.path_separator) if self.taxonomy else None
            separator = self.path_separator or ("/" if self.labels[1:] else None)
            model = AutoClassifier(estimator, taxonomy=links, path_separator=separator, **settings)
        model.candidates()
        return model

    def hint_at_separators(self, rows: "Labelled") -> None:
        from manyclass.auto.column_checks import hint_at_separators

        if self.is_flat:
            hint_at_separators(rows.labels)

    @property
    def is_flat(self) -> bool:
        """Whether each label is one class, which lies in no tree."""
        return not (self.is_number or self.labels[1:] or self.path_separator or self.taxonomy or self.label_separator)

    @property
    def is_one_class(self) -> bool:
        """Whether each row, by itself, has one class."""
        return not (self.is_number or self.label_separator or self.sequence)
