"""What `train` saves, for any kind of label: a table's features, an estimator, and what it knew of the file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.model import INPUT_FIELDS, Input, Model
from manyclass.core.rows import row_blocks
from manyclass.core.targets.class_spelling import ClassNames
from manyclass.core.targets.label_map import LabelMap
from manyclass.decision.decisions import Scored
from manyclass.decision.estimate import Estimate
from manyclass.decision.label_policy import LabelEvidence, LabelPolicy
from manyclass.decision.options import DecisionOptions
from manyclass.decision.trained_rows import TrainedRows
from manyclass.features.tabular.cell_values import matrix_digests, table_digests
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import RawColumns, raw_matrix
from manyclass.format.schema import Array, Field, Nested, Schema, Serializable, State, Strings, Value
from manyclass.meta.blend.model import members_of
from manyclass.meta.multilabel.model import MultiLabelModel
from manyclass.models.linear.model import RegressionModel
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.utils.devices import using_device
from manyclass.utils.tensors import on_host

Scores = Scored | np.ndarray  # what a pipeline makes of some rows, before any decision
_MIN_OUTPUTS = 1024  # a row's words and cells take memory too, however few the classes


def scoring_blocks(X: Input, n_classes: int) -> Iterator[Input]:
    """Split the rows into blocks that can be featurised and scored in little memory."""
    return row_blocks(X, max(n_classes, _MIN_OUTPUTS))


@dataclass(eq=False)
class InputSchema(Serializable):
    """The roles of the training file's columns, by which later files are read, and trained on."""

    schema = Schema(
        "input-schema",
        1,
        {
            **dict.fromkeys(("label_name", "group_name", "sequence_name"), Value(str, nullable=True)),
            **dict.fromkeys(("level_names", "file_columns"), Strings()),
            "skipped_rows": Array(("int64",), ("skipped",), nullable=True),
            **dict.fromkeys(("weight_name", "time_name", "time_type"), Value(str, nullable=True, optional=True)),
            "label_map": Nested(LabelMap, nullable=True, optional=True),
            "file_flags": Strings(optional=True),
            "n_rows": Value(int, optional=True),
        },
    )
    label_name: str | None = None
    group_name: str | None = None
    sequence_name: str | None = None
    level_names: list[str] = field(default_factory=list)  # the columns that the label was joined from
    file_columns: list[str] = field(default_factory=list)  # all of them, to name those of a file without a header
    skipped_rows: np.ndarray | None = None  # for lack of a label
    weight_name: str | None = None
    time_name: str | None = None
    time_type: str | None = None
    label_map: LabelMap | None = None
    file_flags: Sequence[str] = ()  # training's flags that named other files, which `--like` cannot repeat
    n_rows: int = 0  # with a label; zero if that is not known


PIPELINE_FIELDS: dict[str, Field] = {
    **INPUT_FIELDS,
    "features_": Nested(TableEncoder),
    "_input_schema": Nested(InputSchema, attribute="input_schema_"),
    "notes_": Strings(),
    "_calibration_notes": Strings(attribute="calibration_notes_"),
}


def upgrade_first_release(state: State) -> State:
    """Gather the first release's loose fields into an input schema, and mark its notes on calibration."""
    state, features = dict(state), state["features_"]
    roles = {
        name: state.pop(f"_{name}", None)
        for name in ("label_name", "group_name", "sequence_name", "level_names", "skipped_rows")
    }
    roles["level_names"] = roles["level_names"] or []
    roles["file_columns"] = features["state"]["_file_columns"] if features else []
    return state | {
        "_input_schema": {"tag": "input-schema", "version": 1, "state": roles},
        "_calibration_notes": [line for line in state["notes_"] if line.startswith("Calibrated ")],
    }


class PipelineModel(Model):
    """A table's features and an estimator. Without `features_`, it takes a matrix of ready features."""

    predicts: ClassVar[str]  # in words
    features_: TableEncoder | None
    estimator_: Any
    input_schema_: InputSchema
    notes_: list[str]
    calibration_notes_: list[str]  # those of the notes that calibrating again replaces
    brief_notes_: tuple[str, ...] = ()  # those that `train` prints; they are not saved
    n_features_in_: int

    @property
    def column_names(self) -> list[str]:
        """The names of the columns that a prediction reads."""
        return [] if self.features_ is None else self.features_.used_names

    @property
    def label_map(self) -> LabelMap:
        """The map that training applied to the labels, and that applies to any labelled rows since."""
        return self.input_schema_.label_map or LabelMap()

    def validate(self, X: Input, reset: bool = False) -> Input:
        return X if self.features_ is None else self.features_.as_table(as_dense(X), self.input_schema_.file_columns)

    def encoded(self, X: Input) -> Input:
        """The rows with their texts' and pictures' vectors, so that several uses of them encode them once."""
        if self.features_ is None or not self.features_.embedded:
            return X
        with using_device(self.device):
            return self.features_.with_vectors(self.validate(X), type(self).__name__)

    def matrix(self, X: Input, is_raw: bool | None = None) -> Matrix:
        """The rows' raw values or their features; by default, whichever the estimator takes."""
        X, owner = self.encoded(self.validate(X)), type(self).__name__
        if self.features_ is None:
            return X
        is_raw = self.estimator_.takes_raw if is_raw is None else is_raw
        return raw_matrix(self.features_, X, owner) if is_raw else self.features_.encode(X, owner)

    def digests(self, X: Input) -> np.ndarray:
        """A 64-bit hash of each row, equal for duplicates."""
        return matrix_digests(on_host(X)) if self.features_ is None else table_digests(self.features_, X)

    def score_rows(self, X: Input, with_distance: bool = False) -> Scores:
        """Score the rows. `with_distance` adds the distance to the nearest class centre, for out-of-scope detection."""
        raise NotImplementedError

    def no_scores(self) -> Scores:
        """What `score_rows` would return for an empty batch."""
        raise NotImplementedError

    def is_consistent(self) -> bool:
        return all(self._width(own.takes_raw) == own.n_features_in_ for own, _ in members_of(self.estimator_))

    def _width(self, is_raw: bool) -> int:
        if (features := self.features_) is None:
            return self.n_features_in_
        return len(RawColumns(features).kinds) if is_raw else features.width


class RegressionPipeline(PipelineModel):
    """Predicts a number."""

    schema = Schema(
        "table-regression", 3, PIPELINE_FIELDS | {"estimator_": Nested(RegressionModel)}, {2: upgrade_first_release}
    )
    predicts = "a number"

    def score_rows(self, X: Input, with_distance: bool = False) -> np.ndarray:
        return self.estimator_.margins(self.matrix(X))[:, 0]

    def no_scores(self) -> np.ndarray:
        return np.zeros(0)


class LabelSetPipeline(PipelineModel):
    """Predicts any number of labels, which a file joins by `label_separator`."""

    schema = Schema(
        "auto-label-sets",
        4,
        {
            **PIPELINE_FIELDS,
            "estimator_": Nested(MultiLabelModel),
            "micro_f1_": Value(float, nullable=True),
            "_evidence": Nested(LabelEvidence, nullable=True, optional=True, attribute="evidence_"),
            "estimates_": Nested(Estimate, many=True),
            "_trained_rows": Nested(TrainedRows, nullable=True, attribute="trained_rows_"),
            "_leaderboard": Nested(Leaderboard, nullable=True, attribute="leaderboard_"),
        },
        {2: lambda state: upgrade_first_release(state) | {"estimates_": [], "_trained_rows": None}},
    )
    predicts = "several labels a row"
    applied_params = ("label_separator",)
    label_separator: str
    evidence_: LabelEvidence | None = None

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def split_labels(self, cells: Iterable[str]) -> list[list[str]]:
        return [[label for part in cell.split(self.label_separator) if (label := part.strip())] for cell in cells]

    def sets_in(self, cells: Iterable[str], names: ClassNames) -> list[list[str]]:
        """Each cell's labels, spelled as in `names`."""
        return [list(map(names.canonical, labels)) for labels in self.split_labels(cells)]

    def multilabel(self) -> MultiLabelModel:
        """The estimator, set to use this model's threads."""
        self.estimator_.n_jobs = self.n_jobs
        return self.estimator_

    def score_rows(self, X: Input, with_distance: bool = False) -> np.ndarray:
        """Each label's probability."""
        blocks = self.multilabel().margin_blocks(self.matrix(X))
        return np.concatenate([self.estimator_.sigmoids_.probabilities(margins) for margins in blocks])

    def no_scores(self) -> np.ndarray:
        return np.zeros((0, len(self.classes_)))

    def policy(self, options: DecisionOptions) -> LabelPolicy:
        """The thresholds for these options."""
        return LabelPolicy(options, self.estimator_.rule_, self.evidence_)

    def is_consistent(self) -> bool:
        return super().is_consistent() and isinstance(self.label_separator, str) and bool(self.label_separator)
