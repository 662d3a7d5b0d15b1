"""How a sentence encoder is meant to be used, as the files of sentence-transformers state it."""

import contextlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from manyclass.core.errors import InputError, quoted
from manyclass.core.state import Declaration, Declared, Strings, Value
from manyclass.features.pretrained.hub import CONFIG, Snapshot, fetched

_MODULES, _LIMITS, _PROMPTS = "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"
_TOKENISER = "tokenizer_config.json"
_POOLING = re.compile(r"\w*Pooling/config\.json")
_USUAL_TOKENS, _MOST_TOKENS = 512, 2**20


def _rising(tokens: np.ndarray) -> np.ndarray:
    return np.average(tokens, axis=1, weights=np.arange(1, tokens.shape[1] + 1))


# Each takes texts by tokens by features, without padding. Several are joined in this order.
_MODES: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "cls": ("cls_token", lambda tokens: tokens[:, 0]),
    "max": ("max_tokens", lambda tokens: tokens.max(axis=1)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(axis=1)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda tokens: tokens.sum(axis=1) / tokens.shape[1] ** 0.5),
    "weightedmean": ("weightedmean_tokens", _rising),
    "lasttoken": ("lasttoken", lambda tokens: tokens[:, -1]),
}


def settings_files(listing: list[str]) -> list[str]:
    return [name for name in listing if name in (_MODULES, _LIMITS, _PROMPTS, _TOKENISER) or _POOLING.fullmatch(name)]


class Pooling(Declared):
    """From a text to the encoder's input, and from its tokens' vectors to one."""

    _declaration = Declaration(
        "pooling",
        1,
        {
            "modes": Strings(),
            "most_tokens": Value(int),
            "prompt": Value(str),
            "lowers_case": Value(bool),
            "normalises": Value(bool),
        },
    )

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        """Without those files, it is the mean of as many tokens as the model has positions for."""
        try:
            self._read(snapshot, _origin(snapshot))
            is_understood = self._is_consistent()
        except (ValueError, TypeError, LookupError, AttributeError):
            is_understood = False
        if not is_understood:
            raise InputError(f"The encoder {quoted(name)} has settings that cannot be read. Copy it again.")

    def _read(self, snapshot: Snapshot, origin: Snapshot) -> None:
        config, tokeniser = (_json(snapshot.folder / name) for name in (CONFIG, _TOKENISER))
        limits, prompts, modules = (_json(origin.folder / name) for name in (_LIMITS, _PROMPTS, _MODULES))
        pooling: Any = next((_json(origin.folder / name) for name in origin.listing if _POOLING.fullmatch(name)), {})
        flagged = [mode for mode, (flag, _) in _MODES.items() if pooling.get(f"pooling_mode_{flag}")]
        modes = pooling.get("pooling_mode") or flagged or "mean"
        self.modes = [modes] if isinstance(modes, str) else list(modes)
        bounds = config.get("max_position_embeddings"), tokeniser.get("model_max_length")
        room = min((bound for bound in bounds if bound and 0 < bound <= _MOST_TOKENS), default=_USUAL_TOKENS)
        self.most_tokens = int(limits.get("max_seq_length") or room)
        self.prompt = str((prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), ""))
        steps = {module["type"].rpartition(".")[2] for module in modules}
        self.lowers_case, self.normalises = bool(limits.get("do_lower_case")), "Normalize" in steps
        self.other_steps = sorted(steps - {"Transformer", "Pooling", "Normalize"})

    def pooled(self, output: np.ndarray) -> np.ndarray:
        """An output without tokens has been pooled by the encoder itself."""
        vectors = output if output.ndim == 2 else np.hstack([_MODES[mode][1](output) for mode in self.modes])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12) if self.normalises else 1
        return (vectors / lengths).astype(np.float32)

    def _is_consistent(self) -> bool:
        return (
            0 < len(self.modes) <= len(_MODES)
            and set(self.modes) <= set(_MODES)
            and 2 < self.most_tokens <= _MOST_TOKENS
        )


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _origin(snapshot: Snapshot) -> Snapshot:
    """An export to ONNX often leaves the settings behind with the model that it was made from, which it names."""
    origin = _json(snapshot.folder / CONFIG).get("_name_or_path", "")
    is_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", origin) and not Path(origin).exists()
    if snapshot.revision and _MODULES not in snapshot.listing and is_name:
        with contextlib.suppress(InputError):
            return fetched(origin, lambda listing, _: settings_files(listing), "embeddings")
    return snapshot
