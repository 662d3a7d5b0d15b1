"""What a model keeps of how to use its sentence encoder: the prompt, and for an ONNX graph the steps around it."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from manyclass.features.embeddings.pretrained import layout
from manyclass.features.embeddings.pretrained.hub import CONFIG, MODULES, Snapshot, fetched
from manyclass.format.schema import Schema, Serializable, Strings, Value, adding
from manyclass.utils.errors import InputError, quoted

_USUAL_TOKENS, _MAX_TOKENS = 512, 2**20
# transformers builds these tokenisers to split a text at spaces first, whatever tokenizer.json says.
_SPLITTING = re.compile(r"(albert|camembert|mbart|rembert|t5|xlm-?roberta|xlnet)(tokenizer(fast)?)?", re.IGNORECASE)


def _rising(tokens: np.ndarray, first: int) -> np.ndarray:
    return np.average(tokens, axis=1, weights=first + np.arange(1, tokens.shape[1] + 1))


# Each takes (n_texts, n_tokens, n_features), unpadded, and the first token's place. Flags join them in this order.
_MODES: dict[str, tuple[str, Callable[[np.ndarray, int], np.ndarray]]] = {
    "cls": ("cls_token", lambda tokens, _: tokens[:, 0]),
    "max": ("max_tokens", lambda tokens, _: tokens.max(axis=1)),
    "mean": ("mean_tokens", lambda tokens, _: tokens.mean(axis=1)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda tokens, _: tokens.sum(axis=1) / tokens.shape[1] ** 0.5),
    "weightedmean": ("weightedmean_tokens", _rising),
    "lasttoken": ("lasttoken", lambda tokens, _: tokens[:, -1]),
}


class Recipe(Serializable):
    """The prompt alone, for an encoder whose other settings sentence-transformers reads for itself."""

    schema = Schema("recipe", 1, {"prompt": Value(str)})

    def __init__(self, snapshot: Snapshot, prompt: str | None) -> None:
        """Keep `prompt`, or if it is None the encoder's default."""
        with layout.reading_settings(snapshot):
            model = layout.settings(snapshot, layout.MODEL_SETTINGS)
            default = (model.get("prompts") or {}).get(model.get("default_prompt_name"))
        self.prompt = str(default or "") if prompt is None else prompt

    def __str__(self) -> str:
        return self._method() + f", after the prompt {quoted(self.prompt)}" * bool(self.prompt)

    def _method(self) -> str:
        return "through sentence-transformers"

    def check_prompt_fits(self, prompt_tokens: int, max_tokens: int) -> None:
        """Refuse a prompt that would give every text the same vector."""
        if self.prompt and prompt_tokens >= max_tokens:
            raise InputError(f"The prompt fills all {max_tokens:,} tokens that the encoder reads. Shorten it.")


class Pooling(Recipe):
    """The settings around an ONNX graph. Their values, in the order of the schema, key the vector cache."""

    schema = Schema(
        "pooling",
        2,
        {
            "modes": Strings(),
            "most_tokens": Value(int, attribute="max_tokens"),
            "prompt": Value(str),
            "lowers_case": Value(bool),
            "normalises": Value(bool),
            "splits_at_spaces": Value(bool),
            "pools_prompt": Value(bool),
            "most_features": Value(int, attribute="max_features", nullable=True),
            "rules": Value(str),
        },
        # What version 1 did, whatever its encoder's files say.
        {1: adding(splits_at_spaces=False, pools_prompt=True, most_features=None, rules="version-1")},
    )
    max_features: int | None
    rules: str  # of tokenising: "sentence-transformers", "model2vec" or "version-1"

    def __init__(self, snapshot: Snapshot, origin: Snapshot, prompt: str | None) -> None:
        """Read the settings of `origin`. Without any, it is the mean of as many tokens as the model takes."""
        super().__init__(origin, prompt)
        with layout.reading_settings(snapshot):
            self._read(snapshot, origin)
            if not self.is_consistent():
                raise ValueError("out of range")

    def _read(self, snapshot: Snapshot, origin: Snapshot) -> None:
        """Set every field from the encoder's files, as its own library would read them."""
        config, tokeniser = (layout.settings(snapshot, file) for file in (CONFIG, layout.TOKENISER_SETTINGS))
        transformer, steps = layout.settings(origin, layout.TRANSFORMER_SETTINGS), layout.steps(origin)
        poolings = (layout.step_settings(origin, step) for step in steps if step.kind == "Pooling")
        pooling = next(poolings, None) or layout.settings(origin, layout.POOLING_SETTINGS)
        flagged = [mode for mode, (flag, _) in _MODES.items() if pooling.get(f"pooling_mode_{flag}")]
        is_causal = "".join(config.get("architectures") or []).endswith("ForCausalLM") and config.get("is_causal", True)
        modes = pooling.get("pooling_mode") or flagged or ("lasttoken" if is_causal and not steps else "mean")
        self.modes = [modes] if isinstance(modes, str) else list(modes)
        # model2vec saves a model as one static step at the top, and beside an export only the id for padding.
        is_static = set(config) == {"pad_token_id"} or ("StaticEmbedding", PurePosixPath()) in steps
        self.rules = "model2vec" if is_static else "sentence-transformers"
        bounds = config.get("max_length" if is_static else "max_position_embeddings"), tokeniser.get("model_max_length")
        capacity = min((bound for bound in bounds if bound and 0 < bound <= _MAX_TOKENS), default=_USUAL_TOKENS)
        self.max_tokens = int(transformer.get("max_seq_length") or capacity)
        self.lowers_case = bool(transformer.get("do_lower_case"))
        family = tokeniser.get("tokenizer_class") or config.get("tokenizer_class") or config.get("model_type", "")
        self.splits_at_spaces = bool(_SPLITTING.fullmatch(family))
        self.normalises = [step.kind for step in steps if step.kind != "Dropout"][-1:] == ["Normalize"]
        self.pools_prompt = bool(pooling.get("include_prompt", True)) or not self.prompt
        self.max_features = layout.settings(origin, layout.MODEL_SETTINGS).get("truncate_dim")

    def _method(self) -> str:
        return f"by {' and '.join(self.modes)} pooling of up to {self.max_tokens:,} tokens"

    def pooled(self, output: np.ndarray, first: int) -> np.ndarray:
        """A vector for each text, from its tokens from `first` on. An output without tokens is pooled already."""
        if output.ndim == 3:
            tokens = output[:, first:] if first < output.shape[1] else np.zeros_like(output)
            output = np.hstack([_MODES[mode][1](tokens, first) for mode in self.modes])
        lengths = np.linalg.norm(output, axis=1, keepdims=True).clip(1e-12) if self.normalises else 1
        return (output / lengths)[:, : self.max_features].astype(np.float32)

    def is_consistent(self) -> bool:
        return (
            0 < len(self.modes) <= len(_MODES)
            and set(self.modes) <= set(_MODES)
            and 2 < self.max_tokens <= _MAX_TOKENS
            and (self.max_features is None or (type(self.max_features) is int and self.max_features > 0))
            and self.rules in ("sentence-transformers", "model2vec", "version-1")
        )


def origin_of(snapshot: Snapshot) -> Snapshot:
    """The snapshot with the settings. An export often leaves them with the model that it came from, and names that."""
    with layout.reading_settings(snapshot):
        origin = layout.settings(snapshot, CONFIG).get("_name_or_path", "")
        is_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", origin) and not Path(origin).exists()
    if snapshot.revision and is_name and not (MODULES in snapshot.listing or layout.has_safetensors(snapshot)):
        with contextlib.suppress(InputError):
            return fetched(origin, layout.settings_files, "embeddings")
    return snapshot
