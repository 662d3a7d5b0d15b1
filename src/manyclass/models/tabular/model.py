"""The fitted half of a classifier that takes categories and missing values as they are."""

from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import RawColumns
from manyclass.format.schema import Field, Nested
from manyclass.models.model import CLASSIFIER_FIELDS, ClassifierModel

TABULAR_FIELDS: dict[str, Field] = {
    **CLASSIFIER_FIELDS,
    "_table": Nested(TableEncoder, nullable=True, attribute="table_"),
}


class TabularModel(ClassifierModel):
    """A fitted classifier of raw features. It has a `table_` if it was fitted to more than numbers."""

    takes_raw = True
    table_: TableEncoder | None = None

    def _takes(self, width: int) -> bool:
        return width == (self.n_features_in_ if self.table_ is None else len(RawColumns(self.table_).kinds))
