"""A saved model of one class a row: from a table to its features, scores, probabilities and decisions."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from manyclass.calibration.pairs import pair_count
from manyclass.calibration.sigmoids import coupled_scores
from manyclass.calibration.temperature import ABSENT_CLASS_SCORE
from manyclass.compute.scores import linear_scores
from manyclass.compute.sparse import Matrix
from manyclass.core.model import Input
from manyclass.core.sequences import sequences_of
from manyclass.data.table import Column, Table
from manyclass.decision.class_rule import ClassRule
from manyclass.decision.decisions import Scored
from manyclass.decision.domain import Cells
from manyclass.decision.estimate import Estimate
from manyclass.decision.evidence import Shift
from manyclass.decision.order import ClassOrder
from manyclass.decision.repeats import Repeats
from manyclass.features.tabular.cell_values import group_values, table_cells, used_columns
from manyclass.features.tabular.date_encoders import Date
from manyclass.features.tabular.encoders import Category, Number, Scaled, Text
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.profile import Profile
from manyclass.features.text.by_words import scores_by_words
from manyclass.features.text.counts import CountWeights
from manyclass.features.text.model import TextVectorizer
from manyclass.format.schema import ClassLabels, Nested, Schema, State, Value
from manyclass.meta.blend.model import Blend
from manyclass.meta.calibrated.model import CALIBRATION_FIELDS, CalibratedModel
from manyclass.models.model import ClassifierModel
from manyclass.models.sequence.model import SequenceModel
from manyclass.runtime.leaderboard import Leaderboard
from manyclass.runtime.pipeline import PIPELINE_FIELDS, PipelineModel, upgrade_first_release
from manyclass.utils.arrays import class_scores
from manyclass.utils.devices import using_device
from manyclass.utils.errors import InputError, quoted
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import run_all, using_threads

_BLOCK_TEXTS = 1000
_SHIFTING = (Category, Date, Number, Text)  # the encoders of columns that may hold groups or dates
_MANY_TEXTS, _SHORT_TEXT = 8000, 300  # characters; such texts share most of their words


def _upgrade_first_release(state: State) -> State:
    added: State = {"estimates_": [], "_shifts": [], "_traffic": None, "_domain": None, "_trained_rows": None}
    return upgrade_first_release(state) | added | dict.fromkeys(("_rule", "_order", "_repeats"))


class ClassifierPipeline(CalibratedModel, PipelineModel):
    """The fitted half of `AutoClassifier`."""

    schema = Schema(
        "auto",
        10,
        {
            **PIPELINE_FIELDS,
            **CALIBRATION_FIELDS,
            "classes_": ClassLabels("classes"),
            "features_": Nested(TableEncoder, nullable=True),
            "estimator_": Nested(ClassifierModel),
            "accuracy_": Value(float, nullable=True),
            "estimates_": Nested(Estimate, many=True),
            "_leaderboard": Nested(Leaderboard, nullable=True, attribute="leaderboard_"),
            "_count_weights": Nested(CountWeights, nullable=True, attribute="count_weights_"),
            "_shifts": Nested(Shift, many=True, attribute="shifts_"),
            "_rule": Nested(ClassRule, nullable=True, attribute="rule_"),
            "_order": Nested(ClassOrder, nullable=True, attribute="order_"),
            "_repeats": Nested(Repeats, nullable=True, attribute="repeats_"),
            "_profile": Nested(Profile, nullable=True, optional=True, attribute="profile_"),
        },
        {7: _upgrade_first_release},
    )
    predicts = "one class a row"
    applied_params = ("path_separator",)
    path_separator: str | None
    order_: ClassOrder | None = None
    count_weights_: CountWeights | None = None
    profile_: Profile | None = None

    def matrix(self, X: Input, is_raw: bool | None = None) -> Matrix:
        matrix = super().matrix(X, is_raw)
        return matrix if self.count_weights_ is None else self.count_weights_.weighted(on_host(matrix))

    def no_scores(self) -> Scored:
        return Scored(np.zeros((0, len(self.classes_))), np.zeros(0))

    def score_classes(self, X: Input) -> np.ndarray:
        """The uncalibrated scores. A linear model of one text column gets them without the whole matrix."""
        X, model = self.validate(X), self.estimator_
        if (linear := model.scores_by_features()) is not None:
            if self.features_ and (text := self.features_.only_text) and len(X):
                (column,) = self.features_.match_columns(X, type(self).__name__)
                return class_scores(self._text_scores(text.features, text.texts_in(column), *linear))
            return model.class_scores(self.matrix(X))
        X = self.encoded(X)
        with using_threads(self.n_jobs), using_device(self.device):
            return self.scores_of(lambda is_raw: on_host(self.matrix(X, is_raw)))

    def scores_of(self, matrix_for: Callable[[bool], Matrix]) -> np.ndarray:
        """`score_classes`, given a function that makes the rows' raw matrix (True) or their features (False)."""
        if isinstance(model := self.estimator_, Blend):
            return model.widen(model.scores_of(matrix_for), ABSENT_CLASS_SCORE)
        matrix = matrix_for(model.takes_raw)
        if self.sigmoids_ is None:
            return model.class_scores(matrix)
        return model.widen(model.pair_margins(matrix, partial(coupled_scores, self.sigmoids_)), ABSENT_CLASS_SCORE)

    @property
    def checked_names(self) -> list[str]:
        return [] if self.features_ is None else self.features_.used_names

    def _text_scores(
        self, features: TextVectorizer, texts: list[str], weights: np.ndarray, intercept: np.ndarray
    ) -> np.ndarray:
        """A linear model's scores for texts, computed in parallel over blocks whose n-grams fit in the CPU's cache."""
        has_characters = bool(features.lengths_[2])
        are_short = sum(map(len, texts)) <= _SHORT_TEXT * len(texts)
        by_words = has_characters and are_short and 2 * len(texts) >= _MANY_TEXTS
        step = -(-len(texts) // max(len(texts) // _MANY_TEXTS, 1)) if by_words else _BLOCK_TEXTS

        def scored(start: int) -> np.ndarray:
            if by_words:
                return scores_by_words(features, texts[start : start + step], weights, intercept)
            matrix = features.vectorize(texts[start : start + step], features.scoring_dtype)
            return linear_scores(matrix, weights, intercept)

        if len(texts) <= step:
            return scored(0)
        with using_threads(self.n_jobs, calls_blas=False):
            return np.concatenate(run_all(scored, range(0, len(texts), step)))

    def _cells(self, X: Input, fold_of: np.ndarray | None = None) -> Iterable[Cells] | None:
        return None if self.features_ is None else table_cells(self.features_, X, fold_of)

    def _is_shifted(self, X: Input) -> np.ndarray | None:
        marks = [shift.holds(self._values_for(shift, X)) for shift in self.shifts_]
        return np.column_stack(marks) if marks else None

    def _values_for(self, shift: Shift, X: Input) -> np.ndarray:
        """The dates or the groups in a shift's column."""
        assert self.features_ is not None
        encoder, column = used_columns(self.features_, X)[self.checked_names.index(shift.column)]
        assert isinstance(encoder, Category | Scaled | Text)
        return group_values(encoder, column)

    def _points(self, X: Input) -> np.ndarray:
        assert self.features_ is not None
        return self.features_.encode(self.validate(X), type(self).__name__)

    def digests(self, X: Input) -> np.ndarray:
        return PipelineModel.digests(self, X)

    def is_consistent(self) -> bool:
        model, features = self.estimator_, self.features_
        may_shift = {own.name for own in (features.encoders_ if features else []) if type(own) in _SHIFTING}
        n_pairs = pair_count(len(model.present_)) if model.has_pairs_ else None
        return (
            super().is_consistent()
            and all(own.column in may_shift for own in self.shifts_)
            and (self.count_weights_ is None or len(self.count_weights_.idf) == model.n_features_in_)
            and (self.order_ is None or len(self.order_.ranks) == len(self.classes_))
            and (self.profile_ is None or (features is not None and self.profile_.suits(features)))
            and np.array_equal(self.classes_, model.classes_)
            and self._parts_agree(n_pairs, features.width if features and not features.is_sparse_ else 0)
        )


class SequencePipeline(ClassifierPipeline):
    """Sequence labelling: predicts each row's likeliest class given its whole sequence, which a column identifies."""

    schema = Schema("auto-chain", 5, ClassifierPipeline.schema.fields, {2: _upgrade_first_release})
    rows_are_independent = False

    @property
    def column_names(self) -> list[str]:
        return [*super().column_names, str(self.input_schema_.sequence_name)]

    def sequence_column(self, table: Table) -> Column:
        if (column := table.find(name := str(self.input_schema_.sequence_name))) is None:
            raise InputError(f"The data has no column {quoted(name)}, which names the sequences. Add it.")
        return column

    def sequence_names(self, table: Table) -> list[str]:
        return [cell.strip() for cell in self.sequence_column(table).strings()]

    def _sequences(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        return sequences_of(self.sequence_names(table), len(table), table.row_numbers)

    def digests(self, X: Table) -> np.ndarray:
        """Digests that are equal only for rows in the same place of equal sequences."""
        numbers = self._sequences(X)[0]
        starts = np.searchsorted(numbers, np.arange(numbers[-1] + 1))
        places = (np.arange(len(X)) - starts[numbers]).astype(np.uint64)
        return np.add.reduceat(super().digests(X) * (2 * places + 1), starts)[numbers] + places

    def score_classes(self, X: Input) -> np.ndarray:
        table, model = self.validate(X), self.estimator_
        with using_threads(self.n_jobs):
            return model.widen(model.trained_scores(self.matrix(table), self._sequences(table)[1]), ABSENT_CLASS_SCORE)

    def is_consistent(self) -> bool:
        has_parts = isinstance(self.estimator_, SequenceModel) and self.features_ is not None
        return has_parts and self.input_schema_.sequence_name is not None and super().is_consistent()
