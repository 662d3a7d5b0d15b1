"""Running a sentence encoder with ONNX Runtime."""

import posixpath
from collections import defaultdict
from itertools import chain

import numpy as np

from manyclass.features.embeddings.pretrained.hub import CONFIG, Snapshot
from manyclass.features.embeddings.pretrained.layout import TOKENISER, reading_settings
from manyclass.features.embeddings.pretrained.onnx_limits import WHOLE, mismatches
from manyclass.features.embeddings.pretrained.onnx_tokens import TOKENS
from manyclass.features.embeddings.pretrained.onnx_weights import external_weights
from manyclass.features.embeddings.pretrained.pooling import Pooling, origin_of
from manyclass.features.embeddings.pretrained.record import Runtime
from manyclass.utils.errors import InputError, needed, quoted, shortened
from manyclass.utils.threads import checkpoint, run_all

_EXTRA = "embeddings"
_BATCH_TOKENS = 512
_OF_TOKENS = "last_hidden_state", "token_embeddings"


class Unsuited(InputError):
    """ONNX Runtime cannot give an encoder's vectors. Its arguments are the name, the `cause` and a remedy."""

    @property
    def cause(self) -> str:
        return self.args[1]

    def __str__(self) -> str:
        name, cause, remedy = self.args
        return f"The encoder {quoted(name)} {cause}. {remedy}"


def _broken(name: str, fault: object) -> Unsuited:
    words = shortened(" ".join(str(fault).split()), 200).rstrip(".")
    return Unsuited(name, f"cannot be run by ONNX Runtime ({words})", "Copy it again, or choose another.")


def graphs(snapshot: Snapshot) -> list[str]:
    """The ONNX files. The shortest name comes first, since the longer ones are quantised or tuned for some hardware."""
    found = (file for file in snapshot.listing if file.endswith(".onnx"))
    return sorted(found, key=lambda file: len(posixpath.basename(file)))


def _files_by_name(snapshot: Snapshot) -> list[str]:
    """The tokeniser, the files that are named after the graph, and last the graph."""
    listing, graph = snapshot.listing, next(iter(graphs(snapshot)), None)
    if graph is None or not {CONFIG, TOKENISER} <= set(listing):
        lacking = "ONNX file" if graph is None else CONFIG if CONFIG not in listing else TOKENISER
        raise Unsuited(snapshot.name, f"has no {lacking}", "Copy it again, or choose another.")
    return [TOKENISER, *(file for file in listing if file.startswith(graph) and file != graph), graph]


def _files(snapshot: Snapshot) -> list[str]:
    """The tokeniser, the weights that the graph names, and last the graph."""
    graph = _files_by_name(snapshot)[-1]
    path = snapshot.path(graph)
    try:
        locations = external_weights(path)
    except ValueError as error:
        raise _broken(snapshot.name, error) from error
    return [TOKENISER, *(posixpath.normpath(posixpath.join(graph, "..", own)) for own in locations), graph]


def runtime(pooling: Pooling) -> Runtime:
    """The files that a graph needs. The digest of a version 1 record knew weights only by their files' names."""
    return Runtime(_files_by_name if pooling.rules == "version-1" else _files, _EXTRA)


def checked(snapshot: Snapshot, prompt: str | None) -> tuple[Pooling, "OnnxText"]:
    """Read an encoder's settings and load its graph. Raises `Unsuited` unless they give its library's vectors."""
    _files_by_name(snapshot)  # raises if there is no graph to try
    origin = origin_of(snapshot)
    pooling = Pooling(snapshot, origin, prompt)
    runner = OnnxText(snapshot, pooling)
    pooling.check_prompt_fits(len(runner.tokens.ids("")), pooling.max_tokens)
    is_pooled = runner.output_for(np.zeros((1, 2), int)).ndim == 2
    with reading_settings(snapshot):
        cause = next(mismatches(snapshot, origin, pooling, runner.output, is_pooled), None)
    if cause:
        source = "the model that it was exported from" if origin is snapshot else origin.name
        raise Unsuited(snapshot.name, cause, f"Choose {source}, with weights as safetensors.")
    return pooling, runner


class OnnxText:
    """Encodes texts with an ONNX graph. Only texts with equally many tokens share a batch, so none is padded."""

    def __init__(self, snapshot: Snapshot, pooling: Pooling) -> None:
        onnxruntime, _ = (needed(module, "A sentence encoder", _EXTRA) for module in ("onnxruntime", "tokenizers"))
        self._pooling, self._name = pooling, snapshot.name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # our own threads share the session
        tokeniser, *_, graph = map(snapshot.path, _files(snapshot))
        try:
            self.tokens = TOKENS[pooling.rules](tokeniser, pooling)
            self._session = onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a narrower class
            raise _broken(self._name, error) from error
        self._inputs = {own.name: np.int32 if "int32" in own.type else np.int64 for own in self._session.get_inputs()}
        outputs = [own.name for own in self._session.get_outputs()]
        preferred = (WHOLE, *_OF_TOKENS) if pooling.pools_prompt else (*_OF_TOKENS, WHOLE)
        self.output = next(name for name in (*preferred, outputs[0]) if name in outputs)
        self._first = 0 if pooling.pools_prompt else self.tokens.prompt_length

    def vectors(self, texts: list[str]) -> list[np.ndarray]:
        """A vector for each text, with the batches run in parallel."""
        tokens, by_length = list(map(self.tokens.ids, texts)), defaultdict(list)
        for place, own in enumerate(tokens):
            by_length[len(own)].append(place)
        batches = []
        for length, places in sorted(by_length.items(), reverse=True):
            step = max(1, _BATCH_TOKENS // max(1, length))
            batches += [places[start : start + step] for start in range(0, len(places), step)]
        outputs = run_all(lambda batch: self._run(np.array([tokens[place] for place in batch])), batches)
        found = dict(zip(chain(*batches), chain(*outputs), strict=True))
        return [found[place] for place in range(len(texts))]

    def _run(self, ids: np.ndarray) -> np.ndarray:
        """The pooled vectors for ids of shape (n_texts, n_tokens)."""
        checkpoint()
        if not ids.size:  # a graph needs a token, and the libraries give a text without any zeros
            return np.zeros_like(self._run(np.zeros((len(ids), 1), int)))
        vectors = self._pooling.pooled(self.output_for(ids), self._first)
        if not np.isfinite(vectors).all():
            raise _broken(self._name, "it gives numbers that are not finite")
        return vectors

    def output_for(self, ids: np.ndarray) -> np.ndarray:
        """The graph's vector for each text, or for each of its tokens, from ids of shape (n_texts, n_tokens)."""
        known = {
            "input_ids": ids.ravel() if "offsets" in self._inputs else ids,  # model2vec once exported a bag of tokens
            "offsets": np.arange(len(ids)) * ids.shape[1],
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        try:
            feed = {name: known[name].astype(kind) for name, kind in self._inputs.items() if name in known}
            output = self._session.run([self.output], feed)[0].astype(np.float32, copy=False)
        except Exception as error:
            raise _broken(self._name, error) from error
        if output.ndim not in (2, 3):
            raise _broken(self._name, "it gives no vectors")
        return output
