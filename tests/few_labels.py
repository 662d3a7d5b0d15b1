"""Texts of twelve classes, for learning from few labels."""

import numpy as np

NAMES = np.array(
    ["alarm", "balance", "card", "diary", "email", "flight", "game", "hotel", "invoice", "joke", "kitchen", "lights"]
)
_WORDS = np.random.default_rng(0).choice(list("bcdfgmnprstvzaeiou"), (len(NAMES), 8, 6)).view("U6")[..., 0].astype("U8")
_WORDS[:, 0] = NAMES


def intents(count, seed=0):
    """`count` texts of each class, and their labels. Of a text's six words about half are of its class, at random."""
    random = np.random.default_rng(seed)
    codes = np.tile(np.arange(len(NAMES)), count)
    topics = np.where(random.random((len(codes), 6)) < 0.55, codes[:, None], random.choice(codes, (len(codes), 6)))
    places = random.choice(8, topics.shape, p=[0.3] + [0.1] * 7)
    return [" ".join(words) for words in _WORDS[topics, places]], NAMES[codes]
