"""Classification by the nearest training rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils._param_validation import StrOptions

from manyclass.compute.sparse import Matrix
from manyclass.core.estimator import COUNT, CV, POSITIVE, ClassWeight, Constraints, Seed
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy
from manyclass.model_selection.dataset import Dataset
from manyclass.model_selection.search import Params, SearchSpace, Split
from manyclass.models.base import Classifier
from manyclass.models.family import Family, Size, Work
from manyclass.models.neighbors.model import FLOAT32_TIE_BREAK, METRICS, NeighborSet, NeighborsModel
from manyclass.solvers import prototypes
from manyclass.utils.arrays import as_copies
from manyclass.utils.devices import DEVICE
from manyclass.utils.errors import InputError, check_count, warn
from manyclass.utils.memory import check_memory
from manyclass.utils.threads import using_threads

_MAX_SEARCHED = 30


@dataclass(eq=False, repr=False)
class KNeighbors(Classifier, NeighborsModel):
    """The nearest training rows vote, dense or sparse. Of classes with equal votes, the one with nearer rows wins.

    A row of weight 2 takes two of the k places, as two copies would.

    Duplicates share whatever places are left. Equal distances are settled by the rows' values, not their order. If k
    exceeds the rows, they all vote.

    Parameters
    ----------
    n_neighbors : k; or "cv", to score every k up to 30 from one search of held-out rows. None means 5, or 1 for
        prototypes that are condensed or covering.
    weights : "uniform", or "distance" for votes that fall as one over the distance.
    metric : "euclidean", "cosine" or "manhattan". A row of zeros has no cosine, and gets the classes' priors.
    prototypes : keep only some rows.
        "condensed": enough that the nearest of them classifies every training row rightly.
        "edited": all but those that their three nearest others outvote, which clears away wrong labels.
        "edited_condensed": the one after the other.
        "covering": the centres of balls that cover each class and little of the others.
    radius : of those balls. None takes the lower quartile of the distances to the nearest row of another class.
    device : "cuda" or another of PyTorch's devices, on which dense rows are predicted.
    class_weight, n_jobs, random_state : as for `LogisticRegression`.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_proba`.
    n_neighbors_ : the k that is used.
    prototypes_ : the numbers of the training rows that were kept, one for each different row.
    cv_curve_ : with "cv", a row of (k, held-out accuracy) for each k.

    Examples
    --------
    >>> KNeighbors(2).fit([[0], [9]], ["z", "a"]).predict([[0]]).tolist()
    ['z']
    """

    n_neighbors: int | str | None = None
    _: KW_ONLY
    weights: str = "uniform"
    metric: str = "euclidean"
    prototypes: str | None = None
    radius: float | None = None
    class_weight: ClassWeight = None
    device: object = None
    n_jobs: int | None = None
    random_state: Seed = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "n_neighbors": [COUNT, CV, None],
        "weights": [StrOptions({"uniform", "distance"})],
        "metric": [StrOptions(set(METRICS))],
        "prototypes": [StrOptions({"condensed", "edited", "edited_condensed", "covering"}), None],
        "radius": [POSITIVE, None],
        "device": DEVICE,
    }
    _searchable = ("n_neighbors",)
    family = Family(candidates=({"n_neighbors": "cv", "weights": "distance"},), chance=0.1, shrinks_by="rows")

    def check_params(self) -> None:
        super().check_params()
        if self.radius is not None and self.prototypes != "covering":
            raise InputError('radius has no meaning without prototypes="covering". Leave it out.')

    def search_space(self, dataset: Dataset, calibrated: bool = False) -> SearchSpace:
        def scores(split: Split, settings: list[Params]) -> Iterator[np.ndarray]:
            points = self._points(dataset, split.weights)
            ks = [params["n_neighbors"] for params in settings]
            found = self._search(points, dataset.design.matrix[split.rows], max(ks))
            return (points.vote(*found, k, self.weights == "distance", FLOAT32_TIE_BREAK) for k in ks)

        if self.n_neighbors == "cv":
            max_k = int(np.clip(as_copies(dataset.weights).sum() / 2, 1, _MAX_SEARCHED))
            return self._grid(dataset, {"n_neighbors": 1}, [{"n_neighbors": k} for k in range(1, max_k + 1)], scores)
        params = {"n_neighbors": self.n_neighbors or (5 if self.prototypes in (None, "edited") else 1)}
        return self._grid(dataset, params, [params], scores)

    def forecast(self, params: Params, size: Size) -> Work:
        a_row = 2000 + size.n_rows * (0.5 + size.entries / (10 if size.is_sparse else 100))
        return Work(size.n_rows * (a_row + 300 * size.n_classes) / 4, a_row)  # the search is in scoring a fold

    def _points(self, dataset: Dataset, weights: np.ndarray) -> NeighborSet:
        """The rows with weight as points, thinned to any `prototypes`."""
        target, is_manhattan = dataset.target, self.metric == "manhattan"
        points = NeighborSet(self.metric, dataset.design.matrix, target.codes, weights, target.n_classes)
        for method in self.prototypes.split("_") if self.prototypes else ():
            arguments = as_scipy(points.points.matrix), as_scipy(points.weights.matrix).argmax(axis=1), is_manhattan
            if method == "covering":
                largest = int(np.bincount(arguments[1]).max())
                check_memory(2 * largest**2, f"Covering a class of {largest:,} rows", 'Use prototypes="condensed".')
                chord = self.radius and (2 * self.radius) ** 0.5  # between unit rows at that cosine distance
                points = points.only(prototypes.covering(*arguments, chord if self.metric == "cosine" else self.radius))
            else:
                points = points.only((prototypes.edited if method == "edited" else prototypes.condensed)(*arguments))
        return points

    def _train(self, params: Params, dataset: Dataset) -> None:
        self.points_ = self._points(dataset, dataset.weights)
        k = int(params["n_neighbors"])
        self.n_neighbors_ = min(k, int(np.ceil(self.points_.places.sum())))
        if self.n_neighbors_ < k and self.n_neighbors is not None:
            warn(f"n_neighbors is {k:,}, but there are only {self.n_neighbors_:,} rows, so all of them vote. Lower it.")

    def kneighbors(
        self, X: Input, n_neighbors: int | None = None, return_distance: bool = True
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Finds the nearest training rows, nearest first.

        Parameters
        ----------
        X : the rows to search from.
        n_neighbors : how many to find for each. By default `n_neighbors_`.
        return_distance : whether to return their distances and their numbers, or the numbers alone.
        """
        self.check_fitted()
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        check_count("n_neighbors", k)
        with using_threads(self.n_jobs):
            distances, rows = self.points_.nearest_rows(*self._search(self.points_, self.validate(X), k), k)
        return (distances, rows) if return_distance else rows

    @property
    def prototypes_(self) -> np.ndarray:
        return np.sort(self.points_.rows[self.points_.starts[:-1]])

    def lead_contributions(self, matrix: Matrix, contests: np.ndarray) -> sp.csr_array:
        """Votes move in jumps, so each column gets its part in how much nearer the row is to one class than the other.

        A class is the mean of its points among the row's nearest, or if it has none there, of all its points.
        """
        points, n_rows = self.points_, matrix.shape[0]
        stored, members = as_scipy(points.points.matrix)[:, : matrix.shape[1]], as_scipy(points.weights.matrix)
        ids, codes = points.search(matrix, min(2 * self.n_neighbors_ + 10, stored.shape[0]))[1], members.argmax(axis=1)
        means = (
            sp.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))), members.shape[::-1]) @ stored
        )

        def centres(classes: np.ndarray) -> Matrix:
            rows, places = np.nonzero(codes[ids] == classes[:, None])
            counts = np.bincount(rows, minlength=n_rows)
            near = sp.csr_array((1 / counts[rows], (rows, ids[rows, places])), (n_rows, len(codes)))
            return near @ stored + sp.diags_array((counts == 0) * 1.0) @ means[classes]

        first, second = map(centres, np.searchsorted(self.present_[:-1], contests).T)
        if sp.issparse(stored):
            return sp.csr_array(sp.csr_array(matrix).multiply(first - second))
        return sp.csr_array((points.located(matrix)[:, : first.shape[1]] - (first + second) / 2) * (first - second))

    def nearest_examples(self, matrix: Matrix, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that voted."""
        points = self.points_
        distances, ids = points.search(matrix, min(count, self.n_neighbors_))
        codes = points.weights.matrix[ids.ravel()].toarray().argmax(axis=1).reshape(ids.shape)
        return points.rows[points.starts[ids]], codes, distances
