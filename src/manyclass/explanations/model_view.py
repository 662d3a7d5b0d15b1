"""A fitted classifier with its featuriser, and the weights and scores that explanations read from them."""

from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp

from manyclass.compute.sparse import Matrix, as_dense
from manyclass.core.validation import as_scipy
from manyclass.features.tabular.encoders import Encoder
from manyclass.features.tabular.model import TableEncoder
from manyclass.features.tabular.raw import raw_width
from manyclass.meta.blend.model import members_of
from manyclass.models.base import Classifier
from manyclass.models.model import ClassifierModel


class ModelView:
    """A classifier, and the `features` that it reads; without those it was given a ready matrix.

    In a blend, its scores count by a `factor`.
    """

    def __init__(self, model: Classifier, features: TableEncoder | None, factor: float = 1.0) -> None:
        self.model, self.features, self.factor = model, features, factor
        self.is_raw = features is not None and model.takes_raw

    @cached_property
    def blocks(self) -> list[tuple[Encoder, slice]]:
        """Each column in use, and its place in the model's matrix."""
        encoders = self.features.encoders_ if self.features else []
        ends = np.cumsum([0, *(raw_width(part) if self.is_raw else part.width for part in encoders)]).tolist()
        return [(encoder, slice(*ends[at : at + 2])) for at, encoder in enumerate(encoders)]

    def feature_name(self, column: int) -> str:
        """The name of a ready matrix's column."""
        names = getattr(self.model, "feature_names_in_", None)
        return f"x{column}" if names is None else str(names[column])

    @cached_property
    def weights(self) -> Matrix | None:
        """The weights, (n_features, n_classes), if the model is linear. A label tree's are its leaves', and sparse."""
        return as_scipy(self.model.linear_weights())

    def scores(self, matrix: Matrix) -> np.ndarray:
        """The scores, (n_samples, n_classes). Where the model adds up evidence, so do these."""
        if self.weights is not None:
            return as_dense(sp.csr_array(matrix, dtype=self.weights.dtype) @ self.weights)
        return self.model.additive_scores(matrix)


def views_of(model: ClassifierModel, features: TableEncoder | None) -> list[ModelView]:
    """A view of each member of a blend, heaviest first; or of any other model by itself."""
    return [ModelView(cast(Classifier, own), features, factor) for own, factor in members_of(model)]
