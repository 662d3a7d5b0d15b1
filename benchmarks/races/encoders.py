"""Pretrained encoders: speed against sentence-transformers, and the accuracy of `train` with and without one."""

import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import Row, in_turns, seconds, speed_row, timed

MINI_LM, DINO = "Xenova/all-MiniLM-L6-v2", "facebook/dinov2-small"


def run():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MANYCLASS_VECTOR_CACHE"] = "off"
        yield from _encoding()
        os.environ["MANYCLASS_VECTOR_CACHE"] = str(Path(folder) / "vectors")
        yield from _sentences()
        yield from _objects(Path(folder))


def _encoding():
    """The peer gets the best of three sizes of batch."""
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    ours = mc.SentenceEmbeddings(MINI_LM, n_jobs=1).fit()
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    for name, count in (("banking77", 3080), ("news20", 200)):
        texts = table(name, "test").text[:count].tolist()
        gap = np.abs(ours.transform(texts) - peer.encode(texts)).max()
        yield Row("vectors: largest difference", name, f"{gap:.0e}", "", "", "1e-3", bool(gap <= 1e-3))
        theirs = [lambda size=size, texts=texts: peer.encode(texts, batch_size=size) for size in (4, 32, 128)]
        us, *them = in_turns(lambda texts=texts: ours.transform(texts), *theirs)
        yield speed_row(f"encoding {count:,} texts", name, us, min(them), "sentence-transformers", target=1)


def _sentences():
    for name, target in (("banking77", 0.937), ("clinc150", None)):
        train, test, model = table(name), table(name, "test"), mc.AutoClassifier(embeddings=MINI_LM, n_jobs=1)
        first, second = (timed(lambda: model.fit(train.text, train.label))[0] for _ in range(2))  # noqa: B023
        accuracy = model.score(test.text, test.label)
        goal = (f"{target:.1%}", bool(accuracy > target)) if target else ()
        yield Row("with embeddings: accuracy", name, f"{accuracy:.2%}", "", "", *goal)
        yield Row("with embeddings: fit; again", name, f"{seconds(first)}; {seconds(second)}", "", "")


def _objects(folder):
    """With 160 rows the folds' seed has a say in which model wins."""
    with tarfile.open(Path(os.environ["MANYCLASS_DATA"]) / "coil20" / "images.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    train, test = (
        [paths := sorted(folder.glob(f"{part}/*/*")), [p.parent.name for p in paths]] for part in ("train", "test")
    )
    for encoder, target in ((None, 0.96), (DINO, 0.995)):
        models = [mc.AutoClassifier(embeddings=encoder, n_jobs=1, random_state=seed) for seed in range(5)]
        elapsed = timed(lambda: models[0].fit(*train))[0]  # noqa: B023
        scores = [model.fit(*train).score(*test) for model in models]
        found = f"{scores[0]:.2%} in {seconds(elapsed)}; five seeds {min(scores):.2%} to {max(scores):.2%}"
        yield Row(
            f"images, {encoder or 'no encoder'}", "coil20", found, "", "", f"{target:.1%}", bool(scores[0] >= target)
        )
