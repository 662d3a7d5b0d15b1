"""Running a sentence encoder with sentence-transformers. Weights come from safetensors, and code only from it."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from manyclass.features.embeddings.pretrained import layout
from manyclass.features.embeddings.pretrained import torch_guards as guards
from manyclass.features.embeddings.pretrained.hub import CONFIG, Snapshot
from manyclass.features.embeddings.pretrained.pooling import Recipe
from manyclass.features.embeddings.pretrained.record import Runtime
from manyclass.utils.devices import current_device
from manyclass.utils.errors import InputError, needed, quoted
from manyclass.utils.threads import checkpoint

_BATCH_TEXTS, _BATCH_CHARACTERS = 64, 8192
_MARK = "_is_hf_initialized"  # transformers puts it on a model, and on each weight that came from a file

_DATA = re.compile(
    rf"{layout.WEIGHTS}|model\.safetensors\.index\.json|{layout.TRANSFORMER_SETTINGS}"
    r"|(config|config_sentence_transformers|modules|tokenizer|tokenizer_config|special_tokens_map|added_tokens)\.json"
    r"|vocab\.json|(vocab|merges)\.txt|bpe\.codes|(spiece|spm|sentencepiece\.bpe|tokenizer)\.model"
)
# The library's other steps name classes in their own settings, or are not for sentences.
_WEIGHTED_STEPS = "Transformer", "StaticEmbedding", "Dense", "LayerNorm", "WeightedLayerPooling"
_STEPS = *_WEIGHTED_STEPS, "Pooling", "Normalize", "Dropout"
# A transformer's settings pass arguments on to `from_pretrained`, where others could name files or kernels.
_ARGUMENTS = {"add_pooling_layer", "dtype", "model_max_length", "padding_side", "torch_dtype", "trust_remote_code"}


def _files(snapshot: Snapshot) -> list[str]:
    """The settings, vocabularies and weights of each step. The digest covers them, and the library sees no others."""
    steps = layout.steps(snapshot) or [layout.Step("Transformer", PurePosixPath())]
    paths = list(map(PurePosixPath, snapshot.listing))
    _check_steps(snapshot, steps)
    weighted = {path.parent for path in paths if re.fullmatch(layout.WEIGHTS, path.name)}
    for step in steps:
        if step.kind in _WEIGHTED_STEPS and step.folder not in weighted:
            raise InputError(
                f"The encoder {quoted(snapshot.name)} has no weights as safetensors for its step {quoted(step.kind)}, "
                "and loading another format could run code. Choose one that has."
            )
    folders = {PurePosixPath(), *(step.folder for step in steps)}
    return [str(path) for path in paths if path.parent in folders and _DATA.fullmatch(path.name)]


def _check_steps(snapshot: Snapshot, steps: list[layout.Step]) -> None:
    """Refuse the steps and settings through which a model's files could choose what code runs."""
    for step in steps:
        with layout.reading_settings(snapshot):
            unsafe = next(_unsafe_settings(snapshot, step), None) if step.kind in _STEPS else step.kind
        if unsafe:
            raise InputError(
                f"The encoder {quoted(snapshot.name)} asks for {quoted(unsafe)}, which could run code that it chooses, "
                "and none from a hub is run. Choose another."
            )


def _unsafe_settings(snapshot: Snapshot, step: layout.Step) -> Iterator[str]:
    """The settings of a step that are not on the short lists of safe ones."""
    if step.kind == "Dense":
        activation = layout.step_settings(snapshot, step).get("activation_function", "torch.nn.Tanh")
        yield from [] if activation.startswith("torch.nn.") else [activation]
    for name, value in layout.step_settings(snapshot, step, layout.TRANSFORMER_SETTINGS).items():
        if re.fullmatch("(model|config|tokenizer|processor)_(kw)?args", name):
            yield from sorted(set(value) - _ARGUMENTS)
        elif name == "modality_config":  # it names the methods to call, and other kinds of input would fetch addresses
            yield from (own["method"] for own in value.values() if own["method"] != "forward")
            yield from sorted(set(value) - {"text"})
        elif name == "tokenizer_name_or_path" and value:
            yield name


RUNTIME = Runtime(_files, "sentence-transformers")


def check_libraries(need: str) -> None:
    guards.check_installed(["sentence_transformers", "torch"], need, RUNTIME.extra)


@contextlib.contextmanager
def _only(snapshot: Snapshot, files: list[str]) -> Iterator[str]:
    """A folder of links to these files, so that no pickle, adapter or script that lies beside them can be read."""
    with tempfile.TemporaryDirectory(prefix="manyclass-", ignore_cleanup_errors=True) as folder:
        for file in files:
            (link := Path(folder, file)).parent.mkdir(exist_ok=True)
            try:
                link.symlink_to(snapshot.path(file).resolve())
            except OSError:  # Windows lets few users make links
                shutil.copyfile(snapshot.path(file), link)
        yield folder


class TorchText:
    """Encodes texts with sentence-transformers. Texts of about the same length share a batch."""

    def __init__(self, snapshot: Snapshot, recipe: Recipe) -> None:
        library = needed("sentence_transformers", f"The encoder {quoted(snapshot.name)}", RUNTIME.extra)
        self._name, self._prompt, files = snapshot.name, recipe.prompt, _files(snapshot)
        with guards.errors_with_location(self._name), guards.quiet(), _only(snapshot, files) as folder:
            for file in (file for file in files if PurePosixPath(file).name == CONFIG):
                guards.check_settings(snapshot.path(file))
            options = {**guards.LOCAL, "model_kwargs": dict(guards.PLAIN_WEIGHTS)}
            self._model = library.SentenceTransformer(folder, device="cpu", **options)
            self._check_model(recipe)

    def _check_model(self, recipe: Recipe) -> None:
        """Refuse a model that is not for plain texts, or that was loaded only in part."""
        if self._model.modalities != ["text"]:  # or a cell that looks like a picture's address would be fetched
            raise ValueError("it is not an encoder of plain texts")
        if (transformer := self._model.transformers_model) is None:
            return
        # transformers makes up the weights or the vocabulary that it does not find. A pooler's weights are never used.
        weights = (weight for name, weight in transformer.named_parameters() if "pooler" not in name)
        if hasattr(transformer, _MARK) and not all(hasattr(weight, _MARK) for weight in weights):
            has_code = hasattr(transformer.config, "auto_map")
            raise ValueError(guards.OWN_CODE if has_code else "some of its weights are missing")
        if len(tokeniser := self._model.tokenizer) <= len(tokeniser.all_special_ids):
            raise ValueError("its vocabulary is missing")
        recipe.check_prompt_fits(len(tokeniser(recipe.prompt).input_ids), self._model.max_seq_length)

    def vectors(self, texts: list[str]) -> list[np.ndarray]:
        """A vector for each text. The texts come shortest first."""
        found, encode = list[np.ndarray](), partial(self._model.encode, prompt=self._prompt, show_progress_bar=False)
        for batch in _batches(texts):
            checkpoint()
            padded = batch if batch[-1].strip() else [*batch, "."]  # a batch needs a token
            with guards.errors_with_location(self._name), guards.quiet(), guards.with_threads():
                vectors = encode(padded, batch_size=len(padded), device=current_device() or "cpu")
                if not np.isfinite(vectors).all():
                    raise ValueError("it gives numbers that are not finite")
            found += list(vectors[: len(batch)].astype(np.float32, copy=False))
        return found


def _batches(texts: list[str]) -> Iterator[list[str]]:
    """Runs of texts, fewer as they grow longer, which bounds the memory and the wait for Ctrl-C."""
    batch: list[str] = []
    for text in texts:
        if len(batch) == _BATCH_TEXTS or (batch and len(batch) * len(text) > _BATCH_CHARACTERS):
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch
