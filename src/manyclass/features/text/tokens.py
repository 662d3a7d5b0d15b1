"""Text to words, in any script. The result is UTF-8 with one space around each word: ` my card ? `.

Model files hold n-grams of these words, so any change here needs a new version of `TextFeatures`.
"""

import string
import unicodedata
from collections.abc import Sequence, Sized

import numpy as np

from manyclass.compute.compile import compiled
from manyclass.compute.lanes import element

SPACE = 32

# Han and kana are written without spaces, and one character is near enough a word.
_WORD_A_CHARACTER = ((0x3040, 0x30FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
_ASCII_SIGNS = "?!$%"
_QUOTES = dict(zip("‘’“”–—", "''\"\"--", strict=True))


class _Spelling(dict[int, str]):
    """For `str.translate`: what a character becomes. Filled as characters are met."""

    def __init__(self, alone: str) -> None:
        """A character of these Unicode categories is a word by itself."""
        self._alone = alone

    def __missing__(self, point: int) -> str:
        character = chr(point)
        category = unicodedata.category(character)
        if point < 128:
            spelled = character
        elif character in _QUOTES and "P" in self._alone:  # as a keyboard without them has it
            spelled = _QUOTES[character]
        elif point != 0x200B and (category == "Cf" or 0xFE00 <= point <= 0xFE0F):  # joiners, variation selectors
            spelled = ""
        elif (
            category[0] in self._alone
            or category == "Cn"
            or any(low <= point <= high for low, high in _WORD_A_CHARACTER)
        ):
            spelled = f" {character} "  # an unassigned character is most likely an emoji newer than this Python
        else:
            spelled = character if category[0] in "LMN" else " "
        self[point] = spelled
        return spelled


_SPELLINGS = _Spelling("S"), _Spelling("SP")  # without punctuation, and with it
_BREAK, _ALONE = 0, 1  # any other entry of the table is the byte to write


def _byte_table(signs: str) -> np.ndarray:
    table = np.arange(256, dtype=np.uint8)
    for byte in range(128):
        character = chr(byte)
        table[byte] = ord(character.lower()) if character.isalnum() else _ALONE if character in signs else _BREAK
    return table


BYTE_TABLES = _byte_table(_ASCII_SIGNS), _byte_table(string.punctuation)


def normalised(text: str, punctuation: bool) -> bytes:
    """The text as `split_words` takes it, which leaves only ASCII to be lowered and split."""
    if text.isascii():
        return text.encode()
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPELLINGS[punctuation]).encode()


def words_of(texts: list[str], punctuation: bool) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the texts' words, and where each text's end. Even an empty text is one space.

    With `punctuation` each mark is a word; otherwise only symbols are, and ?, !, $ and %.
    """
    pieces: Sequence[Sized] = texts
    if (joined := "".join(texts)).isascii():
        raw = np.frombuffer(joined.encode(), np.uint8)
    else:
        pieces = encoded = [normalised(text, punctuation) for text in texts]
        raw = np.frombuffer(b"".join(encoded), np.uint8)
    words, ends = (
        np.empty(2 * (len(raw) + len(texts)) + 1, np.uint8),
        np.fromiter(map(len, pieces), np.int64, len(texts)),
    )
    split_words(raw, BYTE_TABLES[punctuation], words, ends)
    return words[: ends[-1]], ends


@compiled
def split_words(raw: np.ndarray, table: np.ndarray, words: np.ndarray, ends: np.ndarray) -> None:
    """Write the words of the `raw` bytes. `ends` comes in as the texts' lengths, and leaves as their ends."""
    at, size = 0, np.uintp(0)
    for text in range(len(ends)):
        words[size] = SPACE
        size += np.uintp(1)
        in_word = False
        for position in range(at, at + ends[text]):
            byte = element(raw, position)
            letter = element(table, byte)
            # Without a branch, since the lengths of words cannot be predicted.
            words[size] = letter if letter > _ALONE else SPACE
            size += np.uintp((letter > _ALONE) | in_word)
            in_word = letter > _ALONE
            if letter == _ALONE:
                words[size], words[size + np.uintp(1)] = byte, SPACE
                size += np.uintp(2)
        words[size] = SPACE
        size += np.uintp(in_word)
        at += ends[text]
        ends[text] = size
