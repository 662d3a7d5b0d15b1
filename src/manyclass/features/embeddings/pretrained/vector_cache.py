"""Encoded rows on disk: one SQLite file for each encoder. A missing, damaged or unwritable file is a cache miss."""

import contextlib
import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from manyclass.utils import progress
from manyclass.utils.errors import counted
from manyclass.utils.permissions import check_private, user_cache_folder

Vectors = dict[bytes, np.ndarray]  # by a key of the cell's content

_MAX_BYTES = 2 * 10**9  # of one encoder's vectors; the oldest are evicted
_KEYS_AT_ONCE = 500


def encoded_once(
    identity: str, keys: list[bytes], encode: Callable[[list[int]], Iterator[Vectors]], noun: str, is_keeping: bool
) -> Vectors:
    """The vector of each key, from the cache or from `encode`. New ones join the cache only if `is_keeping`.

    `encode` gets the first place of each key that is not on disk, and yields vectors by key as it has them.
    `identity` names all that a vector depends on besides its key.
    """
    places = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
    with contextlib.closing(_Store(identity, is_keeping)) as store:
        found = store.read(list(places))
        if missing := sorted(place for key, place in places.items() if key not in found):
            known = len(found)
            progress.report(f"Encoding {counted(len(missing), noun)}")
            for vectors in encode(missing):
                store.write(vectors)
                found |= vectors
                progress.report(f"Encoded {len(found) - known:,} of {counted(len(missing), noun)}")
    return found


def _folder() -> Path | None:
    chosen = os.environ.get("MANYCLASS_VECTOR_CACHE")
    if chosen:
        return None if chosen == "off" else Path(chosen)
    return (folder := user_cache_folder()) and folder / "vectors"


class _Store:
    """One encoder's SQLite file. After any error it reads and writes nothing."""

    def __init__(self, identity: str, is_keeping: bool) -> None:
        self._is_keeping = is_keeping
        self._database: sqlite3.Connection | None = None
        if (folder := _folder()) is None:
            return
        self._path = folder / f"{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:32]}.sqlite"
        with self._ignoring_errors():
            if self._is_keeping:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
            check_private(status := self._path.stat())
            if status.st_mode & 0o077:
                self._path.chmod(0o600)  # SQLite's journal takes the same mode
            self._database = database = sqlite3.connect(self._path)
            database.execute("PRAGMA synchronous = OFF")  # each vector has a checksum
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, checksum INTEGER)")

    @contextlib.contextmanager
    def _ignoring_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            if type(error) is sqlite3.DatabaseError:  # damaged, rather than busy or full, so the next run starts anew
                with contextlib.suppress(OSError):
                    self._path.unlink()

    def read(self, keys: list[bytes]) -> Vectors:
        """The vectors of those `keys` that are stored with a sound checksum."""
        found: Vectors = {}
        if self._database is None:
            return found
        with self._ignoring_errors():
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                own = keys[start : start + _KEYS_AT_ONCE]
                query = f"SELECT key, vector, checksum FROM vectors WHERE key IN ({', '.join('?' * len(own))})"
                for key, vector, checksum in self._database.execute(query, own):
                    if isinstance(vector, bytes) and zlib.crc32(key + vector) == checksum:
                        found[key] = np.frombuffer(vector, "<f4")
        return found

    def write(self, vectors: Vectors) -> None:
        """Store vectors, and evict the oldest beyond `_MAX_BYTES`."""
        if self._database is None or not vectors or not self._is_keeping:
            return
        packed = {key: vector.astype("<f4").tobytes() for key, vector in vectors.items()}
        max_vectors = _MAX_BYTES // len(next(iter(packed.values())))
        with self._ignoring_errors(), self._database as database:
            rows = ((key, vector, zlib.crc32(key + vector)) for key, vector in packed.items())
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [max_vectors])

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None
