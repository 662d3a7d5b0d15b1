"""What a fitted `AutoClassifier` can tell of itself: its reasons, its top features and its rules."""

import numpy as np

from manyclass.core.model import Input
from manyclass.core.rows import row_ranges, take_rows
from manyclass.decision.decisions import top_classes
from manyclass.explanations.explainer import Explainer, Explanation
from manyclass.explanations.model_view import views_of
from manyclass.explanations.top_features import top_features
from manyclass.features.tabular.raw import RawColumns
from manyclass.runtime.classifier import ClassifierPipeline
from manyclass.utils.errors import check_count
from manyclass.utils.tensors import on_host
from manyclass.utils.threads import using_threads

_EXPLAINED_AT_ONCE = 1024


class ExplainMixin(ClassifierPipeline):
    """The explanations of `AutoClassifier`."""

    def explain(self, X: Input, most: int = 5) -> list[Explanation]:
        """For each row, up to `most` reasons for its prediction: the words or cells that favour it over the
        runner-up, or the path through a tree. A kernel or neighbour model also gives the nearest training rows.

        Strengths are in the model's own scores, before calibration. For a linear model they are exact, and an n-gram's
        weight is divided among its words. A tree ensemble credits each split on the row's paths. For any other model, a
        strength is the lead that would be lost without the word, or if the cell were average or missing.

        An image or an embedding is named only as a whole, and a text with no known word has no reasons. The metric's
        offsets, remembered labels and the inner nodes of a tree of classes are left out.

        >>> from manyclass import AutoClassifier
        >>> model = AutoClassifier().fit(["lost card", "my card", "new pin", "my pin"], ["card", "card", "pin", "pin"])
        >>> [word for word, strength in model.explain(["Where is the PIN?"])[0].features]
        ['pin']
        """
        self.check_fitted()
        check_count("most", most)
        X = self.encoded(self.validate(X))
        proba = self.predict_proba(X)
        return self.explain_contests(X, top_classes(proba, 2, self.chosen_classes(proba)), most, self.explainer())

    def explain_contests(self, X: Input, contests: np.ndarray, most: int, explainer: Explainer) -> list[Explanation]:
        """Explain each row, given the codes of its prediction and runner-up in `contests`."""
        found = []
        with using_threads(self.n_jobs):
            for rows in row_ranges(len(contests), _EXPLAINED_AT_ONCE):
                part = take_rows(X, rows)
                matrices = {is_raw: on_host(self.matrix(part, is_raw)) for is_raw in explainer.kinds}
                found += explainer.explain(matrices, on_host(part), contests[rows], most)
        return found

    def explainer(self) -> Explainer:
        return Explainer(views_of(self.estimator_, self.features_), self.input_schema_.skipped_rows)

    def top_features(self, most: int, may_quote: bool = True) -> list[list[str]]:
        """For each class, up to `most` words or values that speak most for it."""
        with using_threads(self.n_jobs):
            return top_features(views_of(self.estimator_, self.features_), self.centres_, most, may_quote)

    def tree_rules(self, most: int | None) -> list[str]:
        """The rules of a decision tree, in the table's own words."""
        return self.estimator_.rules_in(self.features_ and RawColumns(self.features_), most)
