"""One model with fixed settings, for each of our verbs: python -m benchmarks.peers.plain VERB MODEL.pickle DATA.csv

Each library is imported only by the job that uses it, since the whole process is timed.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd


class Words:
    """scikit-learn's TF-IDF of words, and logistic regression by SGD."""

    name = "scikit-learn"

    def fit(self, X, y):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import SGDClassifier
        from sklearn.pipeline import make_pipeline

        steps = TfidfVectorizer(sublinear_tf=True), SGDClassifier("log_loss", alpha=1e-5, random_state=0)
        self.model = make_pipeline(*steps).fit(X.text, y)
        self.classes_ = self.model.classes_.tolist()
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X if isinstance(X, list) else X.text)


class Trees:
    """LightGBM, as `boosters.LightGBM` sets it, but stopping after 10 rounds without gain."""

    name = "LightGBM"

    def fit(self, X, y):
        import lightgbm

        kinds = X.select_dtypes(exclude="number")
        self.codes = {name: {kind: code for code, kind in enumerate(cells.unique())} for name, cells in kinds.items()}
        places = [X.columns.get_loc(name) for name in kinds]
        self.classes_, X, is_held = np.unique(y).tolist(), self._array(X), np.arange(len(y)) % 5 == 0
        settings = {"objective": "multiclass", "num_class": len(self.classes_), "num_threads": 1, "verbose": -1}
        settings |= {"reg_lambda": 1, "colsample_bytree": 0.5, "early_stopping_round": 10}
        rows = lightgbm.Dataset(X[~is_held], y[~is_held], categorical_feature=places)
        self.model = lightgbm.train(settings, rows, 3000, [rows.create_valid(X[is_held], y[is_held])])
        return self

    def _array(self, X):
        if isinstance(X, list):
            coded = (row | {name: codes.get(row[name]) for name, codes in self.codes.items()} for row in X)
            return np.array([list(row.values()) for row in coded], float)
        return X.assign(**{name: X[name].map(codes) for name, codes in self.codes.items()}).to_numpy(float)

    def predict_proba(self, X):
        return self.model.predict(self._array(X), num_threads=1)


def untrained(X):
    return Words() if "text" in X else Trees()


def _audit(X, y):
    """cleanlab's order of the rows, worst first, by probabilities from three folds."""
    from cleanlab.rank import get_label_quality_scores

    probabilities = np.empty((len(y), y.max() + 1))
    for is_held in np.arange(len(y)) % 3 == np.c_[:3]:
        probabilities[is_held] = untrained(X).fit(X[~is_held], y[~is_held]).predict_proba(X[is_held])
    return np.argsort(get_label_quality_scores(y, probabilities))


def main(verb, path, data):
    X = pd.read_csv(data)
    y = X.pop("label").to_numpy()
    if verb == "train":
        Path(path).write_bytes(pickle.dumps(untrained(X).fit(X, y)))
    elif verb == "audit":
        print(*_audit(X, y))
    else:
        probabilities = pickle.loads(Path(path).read_bytes()).predict_proba(X)
        answers = pd.DataFrame({"prediction": probabilities.argmax(axis=1), "probability": probabilities.max(axis=1)})
        print(
            answers.to_csv(index=False, float_format="%.4f") if verb == "predict" else np.mean(answers.prediction == y)
        )


if __name__ == "__main__":
    from benchmarks.peers import plain  # so that a pickle names this module, and not `__main__`

    plain.main(*sys.argv[1:])
