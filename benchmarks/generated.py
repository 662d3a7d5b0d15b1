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


def topical_texts(n_rows, n_classes):
    """Texts of 5 to 25 invented words. A quarter follow Zipf's law over the class's topic, the rest over all 30,000."""
    random, n_words = np.random.default_rng(0), 30_000
    syllables = [first + second for first in "bdfghklmnprstvwz" for second in "aeiou"]
    words = np.array(["".join(random.choice(syllables, size)) for size in random.integers(1, 5, n_words)], object)
    topics, y = random.integers(100, 5000, (n_classes, 300)), random.integers(n_classes, size=n_rows)

    def zipf(n_values):
        return (n_values ** random.random((n_rows, 25))).astype(int) - 1

    drawn = words[np.where(random.random((n_rows, 25)) < 0.25, topics[y[:, None], zipf(300)], zipf(n_words))]
    texts = [" ".join(own[:length]) for own, length in zip(drawn, random.integers(5, 26, n_rows), strict=True)]
    return pd.DataFrame({"text": texts, "label": y})


def mixed_table(n_rows, n_classes):
    """The 20 telling columns of `network_labelled`: five cut into 3 to 48 categories, five skewed and 10% missing."""
    (X, y), random = network_labelled(n_rows, n_classes), np.random.default_rng(0)
    rows = pd.DataFrame(X[:, :20].round(3)).add_prefix("x")
    for at in range(5):
        names = [f"kind {code}" for code in random.permutation(3 * 2**at)]
        rows[f"x{at}"] = pd.qcut(X[:, at], len(names), names).astype(str)
        rows[f"x{at + 5}"] = np.where(random.random(n_rows) < 0.1, np.nan, np.exp(X[:, at + 5]).round(3))
    return rows.assign(label=y)
