"""Problems too large to ship."""

import numpy as np
import pandas as pd

from benchmarks.data import table


def embeddings(n_rows, n_features, n_classes, step=20_000):
    """Batches of Gaussian noise plus 0.13 times a Gaussian class mean, with column j scaled by 8/sqrt(j), rotated, and
    shifted by 0.3."""
    random = np.random.default_rng(0)
    means = 0.13 * random.standard_normal((n_classes, n_features), np.float32)
    rotation = np.linalg.qr(random.normal(size=(n_features, n_features)))[0]
    mixing = (rotation * 8 / np.sqrt(np.arange(1, n_features + 1))[:, None]).astype(np.float32)
    for first in range(0, n_rows, step):
        y = random.integers(n_classes, size=min(step, n_rows - first))
        yield (random.standard_normal((len(y), n_features), np.float32) + means[y]) @ mixing + np.float32(0.3), y


def network_labelled(n_rows, n_classes):
    """50 Gaussian columns, with classes drawn from the softmax of a sparse random network on 20 of them."""
    random = np.random.default_rng(100)
    X = random.standard_normal((n_rows, 50))
    hidden = np.tanh(X[:, :20] @ (random.standard_normal((20, 32)) * (random.random((20, 32)) < 0.15)))
    scores = hidden @ (0.6 * random.standard_normal((32, n_classes)))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def spliced_texts(n_rows):
    """Each is the start of a banking77 training text, the end of another of its class, and three words of any."""
    rows, random = table("banking77"), np.random.default_rng(0)
    words, labels, of_class = rows.text.str.split().tolist(), rows.label.tolist(), rows.groupby("label").indices

    def spliced(first, share, stranger):
        start, mates = words[first], of_class[labels[first]]
        end = words[mates[int(share * len(mates))]]
        return " ".join(start[: len(start) // 2 + 1] + end[len(end) // 2 :] + words[stranger][:3]), labels[first]

    firsts, strangers = random.integers(len(rows), size=(2, n_rows))
    return pd.DataFrame(map(spliced, firsts, random.random(n_rows), strangers), columns=["text", "label"])
