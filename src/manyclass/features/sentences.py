"""Texts as the vectors of a pretrained encoder."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from manyclass.compute.threads import pieces
from manyclass.core.errors import listed, quoted, warn
from manyclass.core.state import Declaration, Part, Value
from manyclass.features.embedder import ENCODER, Embedder, Vectors
from manyclass.features.frames import texts_of
from manyclass.features.pretrained.hub import fetched
from manyclass.features.pretrained.onnx_text import RUNTIME, OnnxText, libraries
from manyclass.features.pretrained.pooling import Pooling, settings_files
from manyclass.features.pretrained.record import Pretrained

_TEXTS_AT_ONCE = 1024


class SentenceEmbeddings(Embedder):
    """Turns texts into the float32 vectors of a pretrained encoder, which ONNX Runtime runs on the CPU.

    It follows the encoder's own pooling and limit on length. `fit_transform` caches its vectors on disk.
    Needs the extra `embeddings`.

    Parameters
    ----------
    encoder : a folder, or a name on Hugging Face, which `fit` then downloads; "owner/name@revision" pins it.
    n_jobs : how many threads to use. None is all cores.

    Examples
    --------
    >>> SentenceEmbeddings().fit_transform(["my card has not arrived"]).shape  # doctest: +SKIP
    (1, 384)
    """

    _declaration = Declaration(
        "sentence-embeddings",
        1,
        {"_pretrained": Part(Pretrained), "_pooling": Part(Pooling), "_width": Value(int, size="features")},
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {**Embedder._parameter_constraints, "encoder": ENCODER}
    _pretrained: Pretrained

    def __init__(
        self, encoder: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2", *, n_jobs: int | None = None
    ) -> None:
        self.encoder = encoder
        self.n_jobs = n_jobs

    def _set_up(self) -> None:
        libraries()
        name = os.fspath(self.encoder)
        snapshot = fetched(
            name, lambda listing, own: settings_files(listing) + RUNTIME.files(listing, own), RUNTIME.extra
        )
        self._pretrained = Pretrained(name, snapshot, RUNTIME)
        self._pooling = Pooling(snapshot, name)
        self._width = len(self._found([""])[0])
        if self._pooling.other_steps and not self._runner.is_whole:
            warn(f"The ONNX file of {quoted(name)} lacks its last steps: {listed(self._pooling.other_steps)}.")

    @cached_property
    def _runner(self) -> OnnxText:
        return OnnxText(self._pretrained.snapshot(RUNTIME), self._pooling, self._pretrained.name)

    def _cells(self, X: Any) -> list[str]:
        return texts_of(X)

    def _encoded(self, cells: list[str]) -> np.ndarray:
        return self._gathered([*self._found(cells)])

    def _found(self, texts: list[str]) -> list[np.ndarray]:
        from manyclass.features.pretrained.vector_cache import encoded_once  # not every Python has SQLite

        keys = [hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest() for text in texts]

        def encode(places: list[int]) -> Iterator[Vectors]:
            places.sort(key=lambda place: len(texts[place]))
            for own in (places[start : start + _TEXTS_AT_ONCE] for start in pieces(len(places), _TEXTS_AT_ONCE)):
                vectors = self._runner.vectors([texts[place] for place in own])
                yield {keys[place]: vector for place, vector in zip(own, vectors, strict=True)}

        settings = [getattr(self._pooling, name) for name in Pooling._declaration.fields]
        identity = repr([self._declaration.version, self._pretrained.digest, settings])
        found = encoded_once(identity, keys, encode, "text")
        return [found[key] for key in keys]
