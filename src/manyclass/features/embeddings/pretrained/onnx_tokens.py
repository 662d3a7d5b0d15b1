"""A text as the ids of its tokens, as the library that an ONNX graph came from would give them."""

import json
from pathlib import Path
from statistics import median

from manyclass.features.embeddings.pretrained.pooling import Pooling

_CHARACTERS_PER_TOKEN = 100  # so many nearly always reach the limit, and the rest of a long text need not be tokenised


class Tokens:
    """Tokenises as sentence-transformers does."""

    def __init__(self, path: Path, pooling: Pooling) -> None:
        from tokenizers import Tokenizer

        self._pooling, self._tokeniser = pooling, Tokenizer.from_file(str(path))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(pooling.max_tokens)
        self._set_up()

    def _set_up(self) -> None:
        """Adapt the tokeniser to the model's settings."""
        from tokenizers import normalizers, pre_tokenizers

        tokeniser = self._tokeniser
        if self._pooling.lowers_case:
            steps = normalizers.Lowercase(), tokeniser.normalizer
            tokeniser.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        if self._pooling.splits_at_spaces:
            splits = pre_tokenizers.WhitespaceSplit(), tokeniser.pre_tokenizer
            tokeniser.pre_tokenizer = pre_tokenizers.Sequence([split for split in splits if split is not None])

    def ids(self, text: str) -> list[int]:
        """The token ids of the prompt and the text."""
        text, limit = self._pooling.prompt + text, self._pooling.max_tokens
        ids = self._tokeniser.encode(start := text[: _CHARACTERS_PER_TOKEN * limit]).ids
        return ids if len(ids) == limit or start == text else self._tokeniser.encode(text).ids

    @property
    def prompt_length(self) -> int:
        """How many tokens the prompt takes, without a special one that closes a text."""
        ids, added = self.ids(""), self._tokeniser.get_added_tokens_decoder()
        return len(ids) - any(last in added and added[last].special for last in ids[-1:])


class StaticTokens(Tokens):
    """Tokenises as model2vec does: no special or unknown tokens, from as many characters as usual tokens take."""

    def _set_up(self) -> None:
        model, vocabulary = json.loads(self._tokeniser.to_str())["model"], self._tokeniser.get_vocab()
        self._unknown = vocabulary.get(model.get("unk_token"), model.get("unk_id"))
        self._max_characters = self._pooling.max_tokens * int(median(map(len, vocabulary)))

    def ids(self, text: str) -> list[int]:
        text = (self._pooling.prompt + text)[: self._max_characters]
        return [own for own in self._tokeniser.encode(text, add_special_tokens=False).ids if own != self._unknown]


class FirstTokens(Tokens):
    """Tokenises as was done to train a model with a `pooling` record of version 1."""

    def _set_up(self) -> None:
        pass

    def ids(self, text: str) -> list[int]:
        text = (self._pooling.prompt + text).strip()[: _CHARACTERS_PER_TOKEN * self._pooling.max_tokens]
        return self._tokeniser.encode(text.lower() if self._pooling.lowers_case else text).ids or [0]


TOKENS = {"sentence-transformers": Tokens, "model2vec": StaticTokens, "version-1": FirstTokens}  # by `Pooling.rules`
