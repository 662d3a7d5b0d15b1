"""Running a sentence encoder with ONNX Runtime."""

from collections import defaultdict
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from manyclass.compute.threads import checkpoint, run_all
from manyclass.core.errors import InputError, needed, quoted, shortened
from manyclass.features.pretrained.hub import CONFIG, PREPARATION, Snapshot
from manyclass.features.pretrained.pooling import Pooling
from manyclass.features.pretrained.record import Runtime

_TOKENISER = "tokenizer.json"
_BATCH_TOKENS = 512
_CHARACTERS_A_TOKEN = 100  # at the very most, so the rest of a long text need not be tokenised
_OUTPUTS = "sentence_embedding", "last_hidden_state", "token_embeddings"


def _files(listing: list[str], name: str) -> list[str]:
    """The graph comes last. Of several, the one that is not quantised."""
    graphs = sorted(
        (file for file in listing if file.endswith(".onnx")), key=lambda file: len(PurePosixPath(file).name)
    )
    if PREPARATION in listing and _TOKENISER not in listing:
        raise InputError(
            f"The encoder {quoted(name)} is for images, and there are none. "
            "Give a folder of them, or mark their paths with --type COLUMN=image."
        )
    if not graphs or not {CONFIG, _TOKENISER} <= set(listing):
        lacking = "ONNX file" if not graphs else CONFIG if CONFIG not in listing else _TOKENISER
        raise InputError(
            f"The encoder {quoted(name)} has no {lacking}. Choose an export to ONNX, such as Xenova/all-MiniLM-L6-v2."
        )
    return [_TOKENISER, *(file for file in listing if file.startswith(graphs[0]) and file != graphs[0]), graphs[0]]


RUNTIME = Runtime(_files, "embeddings")


def libraries() -> list[Any]:
    return [needed(module, "A sentence encoder", "embeddings") for module in ("onnxruntime", "tokenizers")]


class OnnxText:
    """Only texts with equally many tokens share a batch, so no time goes on padding."""

    def __init__(self, snapshot: Snapshot, pooling: Pooling, name: str) -> None:
        onnxruntime, tokenizers = libraries()
        self._pooling = pooling
        self._name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # our own threads share the session
        graph = snapshot.folder / _files(snapshot.listing, name)[-1]
        try:
            self._tokeniser = tokenizers.Tokenizer.from_file(str(snapshot.folder / _TOKENISER))
            self._session = onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a narrower class
            raise self._fault(error) from error
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(pooling.most_tokens)
        self._inputs = {own.name: np.int32 if "int32" in own.type else np.int64 for own in self._session.get_inputs()}
        outputs = [own.name for own in self._session.get_outputs()]
        self._output = next(name for name in (*_OUTPUTS, outputs[0]) if name in outputs)
        self.is_whole = self._output == _OUTPUTS[0]

    def _fault(self, cause: object) -> InputError:
        return InputError(
            f"The encoder {quoted(self._name)} cannot be run: {shortened(' '.join(str(cause).split()), 200)}. "
            "Copy it again, or choose another."
        )

    def vectors(self, texts: list[str]) -> list[np.ndarray]:
        tokens, by_length = list(map(self._tokens, texts)), defaultdict(list)
        for place, own in enumerate(tokens):
            by_length[len(own)].append(place)
        batches = []
        for length, places in sorted(by_length.items(), reverse=True):
            step = max(1, _BATCH_TOKENS // length)
            batches += [places[start : start + step] for start in range(0, len(places), step)]
        outputs = run_all(lambda batch: self._run(np.array([tokens[place] for place in batch])), batches)
        found = dict(zip(chain(*batches), chain(*outputs), strict=True))
        return [found[place] for place in range(len(texts))]

    def _tokens(self, text: str) -> list[int]:
        pooling = self._pooling
        text = (pooling.prompt + text).strip()[: _CHARACTERS_A_TOKEN * pooling.most_tokens]
        text = text.encode(errors="replace").decode()
        return self._tokeniser.encode(text.lower() if pooling.lowers_case else text).ids or [0]

    def _run(self, ids: np.ndarray) -> np.ndarray:
        checkpoint()
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        try:
            feed = {name: known[name].astype(kind) for name, kind in self._inputs.items() if name in known}
            vectors = self._pooling.pooled(self._session.run([self._output], feed)[0].astype(np.float32, copy=False))
        except Exception as error:
            raise self._fault(error) from error
        if not np.isfinite(vectors).all():
            raise self._fault("it gives numbers that are not finite")
        return vectors
