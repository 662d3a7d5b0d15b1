"""Texts as the vectors of a pretrained encoder. Its files alone decide the runtime, and the model records which.

A file from a hub is only ever data: ONNX graphs, safetensors and JSON. Transformers is told to fetch no compiled
kernels, which it would by default, and settings that ask for some are refused.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from manyclass.core.model import Input
from manyclass.data.cells import as_text
from manyclass.data.frames import texts_of
from manyclass.features.embeddings.embedder import Embedder, is_keeping_vectors
from manyclass.features.embeddings.pretrained import onnx_text, torch_text
from manyclass.features.embeddings.pretrained.hub import PREPARATION, Snapshot, fetched
from manyclass.features.embeddings.pretrained.layout import TOKENISER, has_safetensors, settings_files
from manyclass.features.embeddings.pretrained.onnx_text import OnnxText
from manyclass.features.embeddings.pretrained.pooling import Pooling, Recipe
from manyclass.features.embeddings.pretrained.record import Pretrained, Runtime
from manyclass.features.embeddings.pretrained.torch_text import TorchText
from manyclass.format.schema import Nested, Schema, Value, adding
from manyclass.utils import progress
from manyclass.utils.errors import InputError, quoted
from manyclass.utils.threads import pieces

_TEXTS_AT_ONCE = 1024


@dataclass(eq=False, repr=False)
class SentenceEmbedder(Embedder):
    """A pretrained encoder of texts, with the steps around it."""

    encoder: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2"
    _: KW_ONLY
    prompt: str | None = None
    n_jobs: int | None = None

    schema = Schema(
        "sentence-embeddings",
        2,
        {
            "_pretrained": Nested(Pretrained, attribute="pretrained_"),
            "_pooling": Nested(Recipe, attribute="recipe_"),
            "_width": Value(int, size="features", attribute="width_"),
        },
        {1: adding()},
    )

    def _set_up(self) -> None:
        """Take the ONNX file if it gives the right vectors, since that needs no PyTorch."""
        snapshot = fetched(os.fspath(self.encoder), _settings_of_usable, "embeddings")
        prompt = self.prompt and as_text(self.prompt)  # without lone surrogates, which tokenisers refuse
        try:
            pooling, self._runner = onnx_text.checked(snapshot, prompt)
            self.recipe_: Recipe = pooling
        except onnx_text.Unsuited as fault:
            if not has_safetensors(snapshot):
                raise
            torch_text.check_libraries(f"The encoder {quoted(snapshot.name)} {fault.cause}, so it")
            self.recipe_ = Recipe(snapshot, prompt)
        self.pretrained_: Pretrained = Pretrained(snapshot, self._runtime)
        self.width_ = len(self._found([""])[0])

    @property
    def _runtime(self) -> Runtime:
        return onnx_text.runtime(self.recipe_) if isinstance(self.recipe_, Pooling) else torch_text.RUNTIME

    @cached_property
    def _runner(self) -> OnnxText | TorchText:
        progress.report(f"Loading {self.pretrained_}")
        snapshot, recipe = self.pretrained_.snapshot(self._runtime), self.recipe_
        return OnnxText(snapshot, recipe) if isinstance(recipe, Pooling) else TorchText(snapshot, recipe)

    def _cells(self, X: Input) -> list[str]:
        return texts_of(X)

    def _encoded(self, cells: list[str]) -> np.ndarray:
        return self._gathered([*self._found(cells)])

    def _found(self, texts: list[str]) -> list[np.ndarray]:
        # Imported late, since not every Python has SQLite.
        """Each text's vector, from the cache or the encoder."""
        from manyclass.features.embeddings.pretrained.vector_cache import Vectors, encoded_once

        keys = [hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest() for text in texts]

        def encode(places: list[int]) -> Iterator[Vectors]:
            places.sort(key=lambda place: len(texts[place]))
            for own in (places[start : start + _TEXTS_AT_ONCE] for start in pieces(len(places), _TEXTS_AT_ONCE)):
                vectors = self._runner.vectors([as_text(texts[place]) for place in own])
                yield {keys[place]: vector for place, vector in zip(own, vectors, strict=True)}

        settings = [getattr(self.recipe_, name) for _, name, _ in self.recipe_.schema.attributes()]
        identity = repr([self.schema.version, self.pretrained_.digest, settings])
        found = encoded_once(identity, keys, encode, "text", is_keeping_vectors.get())
        return [found[key] for key in keys]


def _settings_of_usable(snapshot: Snapshot) -> list[str]:
    """The files of settings, of an encoder of texts with weights that one of the runtimes reads."""
    if PREPARATION in snapshot.listing and TOKENISER not in snapshot.listing:
        raise InputError(
            f"The encoder {quoted(snapshot.name)} is for images, and there are none. "
            "Give a folder of them, or mark their paths with --type COLUMN=image."
        )
    if not (onnx_text.graphs(snapshot) or has_safetensors(snapshot)):
        raise InputError(
            f"The encoder {quoted(snapshot.name)} has no ONNX file and no weights as safetensors, and loading another "
            "format could run code. Choose one such as Xenova/all-MiniLM-L6-v2."
        )
    return settings_files(snapshot)
