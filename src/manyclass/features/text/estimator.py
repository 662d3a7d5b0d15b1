"""`TextFeatures`, the scikit-learn transformer of texts."""

from numbers import Integral
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from manyclass.core.estimator import Constraints, Estimator
from manyclass.core.model import Input
from manyclass.core.validation import as_scipy, sample_weights
from manyclass.data.frames import texts_of
from manyclass.features.text.model import TextVectorizer
from manyclass.features.text.ngrams import LONGEST


class TextFeatures(TransformerMixin, Estimator, TextVectorizer, auto_wrap_output_keys=None):
    """Turns texts in any script into a sparse float32 matrix.

    A text is normalised (NFKC) and case-folded, and keeps its accents. A word is a run of letters, marks and digits.
    Each Han or kana character, emoji or other symbol is a word by itself.

    An n-gram that occurs `count` times has the value `(1 + log count) (1 + log((1 + texts) / (1 + texts with it)))`.
    Words and characters each take an equal part of a row's unit length. N-grams outside the vocabulary have no
    column but count towards that length, so a text of unfamiliar words gives a short row, and a doubtful prediction.

    Parameters
    ----------
    word_ngrams : the longest run of words.
    char_ngrams : the shortest and longest run of characters within a word, or None. "auto" is (2, 5) for texts of
        a few words, (2, 4) for sentences and texts without spaces, and None for long texts, which gain little.
    min_df : how many texts an n-gram must occur in. "auto" is 2 for over 1,000 texts that are long or without spaces,
        and otherwise 1.
    punctuation : whether each mark is a word, or only ?, !, $, % and symbols are. "auto" keeps the marks unless texts
        average over 300 characters.

    Attributes
    ----------
    idf_ : the second factor above, for each feature.

    Examples
    --------
    >>> features = TextFeatures(char_ngrams=None).fit(["Lost card", "lost PIN"])
    >>> sorted(features.get_feature_names_out())
    ['card', 'lost', 'lost card', 'lost pin', 'pin']
    """

    _fitted_attribute = "idf_"
    _parameter_constraints: ClassVar[Constraints] = {
        "word_ngrams": [Interval(Integral, 1, LONGEST, closed="both")],
        "char_ngrams": [tuple, list, StrOptions({"auto"}), None],
        "min_df": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "punctuation": ["boolean", StrOptions({"auto"})],
    }

    def fit(self, X: Input, y: Input = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the n-grams of the texts `X`, and their IDF."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(self, X: Input, y: Input = None, sample_weight: ArrayLike | None = None) -> sp.csr_array:
        """`fit` and `transform` in one pass. A weight of k counts as k texts, and one between 0 and 1 as one."""
        self.check_params()
        texts = texts_of(X)
        return as_scipy(self.fit_vectorize(texts, sample_weights(sample_weight, len(texts))))

    def get_feature_names_out(self, input_features: Input = None) -> np.ndarray:
        """The n-gram of each feature. Those of characters are in square brackets.

        One that under three training texts had is not saved or pickled readably, and is then "rare n-gram #N".
        """
        self.check_fitted()
        return self.feature_names()

    def transform(self, X: Input) -> sp.csr_array:
        """A sparse row for each text."""
        self.check_fitted()
        return as_scipy(self.vectorize(texts_of(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
