"""The options of the workflows. Fields and messages are named after the flags. Nothing here imports NumPy."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manyclass.io.source import Source
from manyclass.utils.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from manyclass.core.targets.label_map import LabelMap
    from manyclass.io.relabelling import Relabelling
    from manyclass.runtime.pipeline import PipelineModel

Note = Callable[[str], None]  # takes a sentence that should not wait for the end of the job


def check_apart(**flags: object) -> None:
    """Refuse more than one of these flags."""
    if len(given := [name for name, value in flags.items() if value is not None]) > 1:
        raise InputError(f"--{given[0]} cannot go with --{given[1]}. Leave one out.")


@dataclass(frozen=True)
class LearningOptions:
    """How to learn, in training and in an audit: the roles of columns, and parameters of `AutoClassifier`."""

    estimator: str = "auto"
    params: dict[str, object] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    types: dict[str, str] = field(default_factory=dict)
    embeddings: str | None = None
    prompt: str | None = None
    n_jobs: int | None = None
    random_state: int = 0


@dataclass(frozen=True)
class LabelStructure:
    """The label's columns, and whether they hold classes, paths in a tree, sets, sequences or numbers."""

    labels: Sequence[str] = ()
    path_separator: str | None = None
    taxonomy: str | None = None
    label_separator: str | None = None
    sequence: str | None = None
    is_number: bool = False  # training sets it, by the estimator
    is_assumed: bool = False  # the labels' names come from a model, so the format's own label may stand in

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
    def is_flat(self) -> bool:
        """Whether each label is one class, which lies in no tree."""
        return not (self.is_number or self.labels[1:] or self.path_separator or self.taxonomy or self.label_separator)

    @property
    def is_one_class(self) -> bool:
        """Whether each row, by itself, has one class."""
        return not (self.is_number or self.label_separator or self.sequence)


@dataclass(frozen=True)
class LabelChanges:
    """The files that change labels as they are read: a label map, and edited audits."""

    label_map: str | None = None
    corrections: Sequence[str] = ()

    @property
    def files(self) -> list[str]:
        return [*filter(None, [self.label_map]), *self.corrections]

    def read(self, remembered: "LabelMap", classes: Sequence[str] = ()) -> "Relabelling":
        """Read the files. Their changes apply after the label map that a model of these `classes` has `remembered`."""
        from manyclass.io.corrections import Corrections
        from manyclass.io.relabelling import Relabelling, read_label_map, spelled_like

        changes = Relabelling(remembered, corrections=list(map(Corrections.read, self.corrections)), classes=classes)
        if self.label_map:
            changes.given = spelled_like(read_label_map(self.label_map), classes)
        return changes


@dataclass(frozen=True)
class TrainingOptions:
    """The options of training alone. Sizes are in bytes. `test` is here only to have its header checked early."""

    test: Source | None = None
    validation: Source | None = None
    time_column: str | None = None
    max_size: int | None = None
    metric: str = "accuracy"
    class_weight: str | None = None
    budget: float | None = None
    memory: int | None = None
    device: str | None = None
    cluster: AbstractContextManager["Client"] | None = None  # entered once the other options have passed
    order: list[str] | str | None = None
    folds: int | None = None
    changes: LabelChanges = field(default_factory=LabelChanges)
    augment: bool = True
    like: "PipelineModel | None" = None  # whose columns and choices take the place of a search

    def __post_init__(self) -> None:
        check_apart(memory=self.memory, device=self.device, cluster=self.cluster)
        for flag, value in {"memory": self.memory, "cluster": self.cluster, "time-column": self.time_column}.items():
            check_apart(validation=self.validation, folds=self.folds, **{flag: value})
        check_apart(cluster=self.cluster, corrections=self.changes.corrections or None)
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError(f"--budget got {self.budget:g}. Give a number of seconds above zero.")


@dataclass(frozen=True)
class DecisionFlags:
    """The arguments of `decide`, but with `costs` and `priors` as the names of files."""

    min_precision: float | None = None
    confidence: float | None = None
    set_coverage: float | None = None
    set_kind: str | None = None
    costs: str | None = None
    review_cost: float | None = None
    out_of_scope: float | None = None
    priors: str | None = None

    def __post_init__(self) -> None:
        if self.confidence is not None and self.min_precision is None:
            raise InputError("--confidence says how sure --min-precision is. Give that too.")
        if self.set_kind is not None and self.set_coverage is None:
            raise InputError("--set-kind goes with --set-coverage. Give that too.")
        if self.review_cost is not None and not math.isfinite(self.review_cost):
            raise InputError(f"--review-cost got {self.review_cost}. Give a finite number.")

    @property
    def files(self) -> list[str]:
        return [name for name in (self.costs, self.priors) if name]

    @property
    def given(self) -> dict[str, bool]:
        return {name: value is not None for name, value in vars(self).items()}


class OutputOptions(NamedTuple):
    """The form of a table of results."""

    keep: Sequence[str] = ()  # the input's columns to copy
    top: int = 1
    explain: bool = False


class Page(NamedTuple):
    """A report to write."""

    path: Path
    show_rows: bool = True


def checked_page(report: Path | None, no_rows: bool, others: Sequence[str | Path]) -> Page | None:
    """The page that is asked for, if it can be written. `others` are the job's other files, read or written."""
    from manyclass.io.outputs import PAGE, check_writable

    if report is None:
        if no_rows:
            raise InputError("--no-rows leaves the rows out of a --report. Give that too.")
        return None
    if report == Path("-"):
        raise InputError("--report needs the name of a file, such as report.html.")
    check_writable(report, PAGE, others)
    if any(report.resolve() == Path(other).resolve() for other in others):
        raise InputError(
            f"Cannot write the report to {report}: the command has another use for it. Choose another name."
        )
    return Page(report, not no_rows)


DEFAULT_LEARNING, DEFAULT_TRAINING, DEFAULT_OUTPUT = LearningOptions(), TrainingOptions(), OutputOptions()
NO_DECISIONS, NO_CHANGES = DecisionFlags(), LabelChanges()
