"""Bytes as text, in the encoding that chardet finds."""

import codecs
import io
import re
from typing import IO

from manyclass.utils.errors import InputError, quoted

_PIECE = 32  # bytes: whole units of UTF-16 and UTF-32
_MAX_UTF_8 = 0.2  # of the runs of bytes beyond ASCII; in other encodings few are valid UTF-8 by chance


def detected_encoding(head: bytes) -> str | None:
    """The encoding of a file that starts so, or None if it is not text."""
    import chardet

    # It weighs only the first 16 kB that it is given, and the accents may come later.
    starts = (at for at in range(0, len(head), _PIECE) if not head[max(at - 1, 0) : at + _PIECE].isascii())
    sample = b"" if head.isascii() else b"".join(head[at : at + _PIECE] for at in starts)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample) + 1,
        prefer_superset=True,
        compat_names=False,
    )
    # A few accents or signs fit many encodings, as "£20" is also the Polish "Ł20". Near-ties go to the commonest.
    best = max(
        guesses, key=lambda own: own["confidence"] + (own["encoding"] == "cp1252") * (own["confidence"] / 2 + 0.01)
    )
    if best["encoding"] and not is_unicode(best["encoding"]):
        _refuse_stray_bytes(sample, head)
    return best["encoding"]


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def is_binary(text: str) -> bool:
    """Whether what decoded without an error is no text all the same."""
    return text.count("\0") > 1 + len(text) / 100


def _refuse_stray_bytes(sample: bytes, head: bytes) -> None:
    """Raise for UTF-8 with a stray byte: it would pass for an older encoding, garbling every other accent."""
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum("\ufffd" not in run.decode(errors="replace") for run in runs) > _MAX_UTF_8 * len(runs):
        head.decode()  # which raises at that byte


def decoded(stream: IO[bytes], encoding: str, keep_line_ends: bool = False) -> IO[str]:
    """Wrap a byte stream as text, dropping any byte-order mark."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, encoding, newline="" if keep_line_ends else None)


def undecodable(name: str, error: UnicodeError) -> InputError:
    """The error for a file that could not be decoded, with the text around the stray byte."""
    encoding, place = "such", ""
    if isinstance(error, UnicodeDecodeError):
        data, at, encoding = error.object, error.start, error.encoding.removesuffix("-sig")
        near = data[max(at - 20, 0) : at].rpartition(b"\n")[2] + data[at : at + 20].partition(b"\n")[0]
        place = f": it has the stray byte {data[at]:#04x} in {quoted(near.decode(errors='replace').strip())}"
    kind = "text of one encoding" if encoding == "charmap" else f"{encoding} text"
    return InputError(f"{name} is not {kind} throughout{place}. Mend that, or give its --encoding, such as cp1252.")
