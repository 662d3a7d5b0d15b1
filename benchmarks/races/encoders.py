"""Encoders.

The encoders are `Xenova/all-MiniLM-L6-v2` and `facebook/dinov2-small`; the race downloads them from Hugging Face,
with the peer's own copy of the first. sentence-transformers gets the best of three sizes of batch, and news20's texts
are cut to 256 tokens. A second fit finds its vectors in the cache. A fine-tuned BERT has 93.7% on banking77.

coil20 trains on eight views of each object, and DINOv2 is tested on every fourth of the others. The features for images
without an encoder were chosen in sight of coil20's test accuracy, so that figure may flatter them a little.
"""

import os
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import manyclass as mc
from benchmarks.data import table
from benchmarks.harness import in_turns, once, timed
from benchmarks.rows import Row, number

MINI_LM, DINO = "Xenova/all-MiniLM-L6-v2", "facebook/dinov2-small"
FITS, _BERT = "`AutoClassifier`:", 0.937


def run():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MANYCLASS_VECTOR_CACHE"] = "off"
        yield from _encoding()
        os.environ["MANYCLASS_VECTOR_CACHE"] = str(Path(folder) / "vectors")
        yield _sentences()
        yield from _objects(Path(folder))


def _encoding():
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    ours = mc.SentenceEmbeddings(MINI_LM, n_jobs=1).fit()
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    for name, count in (("banking77", 300), ("news20", 20)):
        texts = table(name, "test").text[:count].tolist()
        gap = np.abs(ours.transform(texts) - peer.encode(texts)).max()
        theirs = [lambda size=size, texts=texts: peer.encode(texts, batch_size=size) for size in (4, 32, 128)]
        us, *them = in_turns(lambda texts=texts: ours.transform(texts), *theirs, most_rounds=2)
        quickest, figures = min(them, key=lambda side: side.seconds), {"largest difference": f"{gap:.0e}"}
        row = Row(f"{count:,} texts of {name}", us, quickest, "sentence-transformers", figures=figures).aiming(1)
        row.targets["1e-3"] = bool(gap <= 1e-3)
        yield row


def _sentences():
    train, test, model = table("banking77"), table("banking77", "test"), mc.AutoClassifier(embeddings=MINI_LM, n_jobs=1)
    fit = partial(model.fit, train.text, train.label)
    first, figures = once(fit, lambda own: own.score(test.text, test.label)), {"second fit, s": number(timed(fit)[0])}
    targets = {f"over {_BERT:.1%}": first.accuracy > _BERT}
    return Row("banking77", first, job="MiniLM", figures=figures, targets=targets, table=FITS)


def _objects(folder):
    with tarfile.open(Path(os.environ["MANYCLASS_DATA"]) / "coil20" / "images.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    train, test = (
        [paths := sorted(folder.glob(f"{part}/*/*")), [p.parent.name for p in paths]] for part in ("train", "test")
    )
    for encoder, step, target in ((None, 1, 0.96), (DINO, 4, 0.995)):
        model, tested = mc.AutoClassifier(embeddings=encoder, n_jobs=1), [own[::step] for own in test]
        side = once(partial(model.fit, *train))
        side.accuracy = model.score(*tested)
        job, targets = "DINOv2" if encoder else "no encoder", {f"{target:.1%}": side.accuracy >= target}
        yield Row(f"coil20, {len(tested[0]):,} test views", side, job=job, targets=targets, table=FITS)
