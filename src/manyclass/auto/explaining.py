"""What the main job's model can tell of itself: its reasons, its telling features and its rules."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from manyclass.decision.ranking import top_classes
from manyclass.explanations.explainer import Explainer, Explanation
from manyclass.explanations.model_view import ModelView
from manyclass.explanations.top_features import top_features
from manyclass.features.tabular.raw import RawColumns
from manyclass.runtime.classifier import Scoring
from manyclass.utils.errors import check_count
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import pieces, using_threads

_EXPLAINED_AT_ONCE = 1024


class Explaining(Scoring):
    _skipped_rows: np.ndarray | None

    def explain(self, X: Any, most: int = 5) -> list[Explanation]:
        """For each row, up to `most` reasons for its prediction: the words or columns that favour it over the
        runner-up; the nearest training rows, for a kernel or neighbour model; or the path through a tree.

        >>> from manyclass import AutoClassifier
        >>> model = AutoClassifier().fit(["lost card", "my card", "new pin", "my pin"], ["card", "card", "pin", "pin"])
        >>> [word for word, strength in model.explain(["Where is the PIN?"])[0].features]
        ['pin']
        """
        check_is_fitted(self)
        check_count("most", most)
        X = self._encoded(self._indexable(X))
        return self._explained(X, top_classes(self.predict_proba(X), 2), most, self._explainer())

    def _explained(self, X: Any, contests: np.ndarray, most: int, explainer: Explainer) -> list[Explanation]:
        """`contests` has the codes of each row's prediction and runner-up."""
        found = []
        with using_threads(self.n_jobs):
            for start in pieces(len(contests), _EXPLAINED_AT_ONCE):
                rows = np.arange(start, min(start + _EXPLAINED_AT_ONCE, len(contests)))
                part = self._taken(X, rows)
                found += explainer.explain(on_host(self._matrix(part)), on_host(part), contests[rows], most)
        return found

    def _explainer(self) -> Explainer:
        return Explainer(ModelView(self.estimator_, self.features_), self._skipped_rows)

    def _telling(self, most: int, may_quote: bool = True) -> list[list[str]]:
        with using_threads(self.n_jobs):
            return top_features(ModelView(self.estimator_, self.features_), self._centres, most, may_quote)

    def _rules(self, most: int | None) -> list[str]:
        """Of a decision tree, in the table's own words."""
        tree = self.estimator_
        return tree._rules(RawColumns(self.features_), most) if self.features_ else tree.rules(most)
