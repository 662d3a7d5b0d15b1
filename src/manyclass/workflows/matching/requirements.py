"""What a model needs of a file."""

from collections.abc import Sequence
from functools import cached_property

from manyclass.data.sparse_column import index_of
from manyclass.features.embeddings.encoders import ImageEncoder
from manyclass.features.tabular.encoders import SparseEncoder
from manyclass.features.tabular.sparse import Sparse
from manyclass.io.file_table import SENTENCE, are_numbered
from manyclass.io.readers.request import ReadHints
from manyclass.runtime.pipeline import PipelineModel


class Requirements:
    """A model's columns. `others` are wanted besides its features; `label` are those that the user named as such."""

    def __init__(self, model: PipelineModel, others: Sequence[str], label: Sequence[str]) -> None:
        assert model.features_ is not None
        self.model, self.features, self.others, self.label = model, model.features_, others, label
        self.columns: list[str] = model.column_names
        self.label_names = [name for name in (model.input_schema_.label_name, *model.input_schema_.level_names) if name]
        self.sparse = next((encoder for encoder in self.features.encoders_ if isinstance(encoder, Sparse)), None)
        self._is_numbered = self.indices is not None or are_numbered(self.features.input_names_)
        self.is_unnamed = self._is_numbered or not hasattr(model, "feature_names_in_")

    @cached_property
    def indices(self) -> range | None:
        """The indices of the model's features, if they are numbered as in LIBSVM."""
        if self.sparse is not None:
            known = None if self.sparse.names else self.sparse.indices[[0, -1]].tolist()
        else:
            known = list(map(index_of, self.features.input_names_))
        return None if known is None or None in known else range(min(1, *known), max(known) + 1)

    @property
    def images(self) -> list[str]:
        return [encoder.name for encoder in self.features.encoders_ if isinstance(encoder, ImageEncoder)]

    @property
    def width(self) -> int:
        return len(self.indices or (self.sparse.own_names if self.sparse else self.features.input_names_))

    @cached_property
    def expected(self) -> ReadHints:
        if self._is_numbered:
            return ReadHints(by_place=True, sentences=SENTENCE in self.columns)
        names = self.columns
        if self.sparse is not None:
            names = [*self.sparse.own_names, *(name for name in names if name != self.sparse.name)]
        lists = [name.rpartition("[")[0] for name in names if name.endswith("[0]")]
        one_text = (
            len(self.columns) == 1 and isinstance(self.features.encoders_[0], SparseEncoder) and self.sparse is None
        )
        return ReadHints([*names, *lists], one_text=one_text)
