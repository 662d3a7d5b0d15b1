"""Compiled kernels on disk: in the user's cache folder, or under `NUMBA_CACHE_DIR` if that is set.

Numba's own cache goes stale when a callee in another file changes, fails on a damaged file, and shares an index
between processes. This one is keyed on all that kernels import, keeps one checksummed file a signature, and treats
every fault as a miss. The files are pickles, so one that another user could have written is a miss too.
"""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import llvmlite
import numba
import numpy as np

from manyclass.utils import progress
from manyclass.utils.atomic import replacing
from manyclass.utils.permissions import check_private, user_cache_folder

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(rb"\nfrom manyclass\.([\w.]+) import (\w+)")
_GENERATION = "[0-9a-f]" * 16
_KEPT_GENERATIONS, _KEPT_SECONDS = 3, 30 * 86_400  # a user may switch between a few environments


def kernel_sources(package: Path) -> dict[Path, bytes]:
    """The content of the files that define kernels, and of all that those import, since constants are compiled in."""
    sources = {path: path.read_bytes() for path in package.rglob("*.py")}
    found = {path for path, source in sources.items() if b"from numba" in source or b"compute.compile" in source}
    unread = list(found)
    while unread:
        for module, name in _IMPORT.findall(sources[unread.pop()]):
            stem = package.joinpath(*module.decode().split("."))
            imported = {path for path in (stem.with_suffix(".py"), stem / f"{name.decode()}.py") if path in sources}
            unread += imported - found
            found |= imported
    return {path: sources[path] for path in sorted(found)}


@functools.cache
def _build_digest() -> str:
    """A hash of the kernels' sources and of the compiler's versions, which names a generation of the cache."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}".encode())
    for source in kernel_sources(Path(__file__).parents[1]).values():
        digest.update(source)
    return digest.hexdigest()[:16]


def _folder() -> Path:
    """This build's generation of the cache, made if need be. Raises `OSError` if there is none to trust."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if (root := Path(chosen) / "manyclass" if chosen else user_cache_folder()) is None:
        raise FileNotFoundError("there is no cache folder")
    folder = root / _build_digest()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    check_private(folder.stat())
    _remove_old_generations(folder)
    return folder


@functools.cache
def _remove_old_generations(current: Path) -> None:
    """Mark `current` as used now, and delete the others but for the few that were used lately."""
    with contextlib.suppress(OSError):
        os.utime(current)
        used = sorted(((own.stat().st_mtime, own) for own in current.parent.glob(_GENERATION)), reverse=True)
        for place, (moment, folder) in enumerate(used):
            if folder != current and (place >= _KEPT_GENERATIONS or moment < time.time() - _KEPT_SECONDS):
                shutil.rmtree(folder, ignore_errors=True)


class KernelCache:
    """The files of one kernel: one for each `variant`, which names the argument types and the processor."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, variant: str) -> Path:
        return _folder() / f"{self._name}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}"

    def load(self, variant: str) -> bytes | None:
        """What was saved, if it is whole and private. Otherwise report that compiling begins."""
        with contextlib.suppress(OSError), self._path(variant).open("rb") as file:
            check_private(os.fstat(file.fileno()))
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
            if hashlib.sha256(payload).digest() == checksum:
                return payload
        progress.report(progress.COMPILING)
        return None

    def save(self, variant: str, payload: bytes) -> None:
        with contextlib.suppress(OSError), replacing(self._path(variant), is_private=True) as file:
            file.write(hashlib.sha256(payload).digest() + payload)
