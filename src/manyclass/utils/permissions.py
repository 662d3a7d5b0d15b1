"""Who may read and write our files: outputs are no more open than their data, and caches are the user's own."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

from platformdirs import user_cache_path

from manyclass.utils.context import setting

_sources: ContextVar[tuple[str | Path, ...]] = ContextVar("sources", default=())


def derived_from(sources: Iterable[str | Path]) -> contextlib.AbstractContextManager[None]:
    """Files written in this block come from `sources`: files, folders, or "-" for standard input."""
    return setting(_sources, tuple(sources))


def allowed_mode(target: Path, group: int) -> int:
    """The permission bits that `target`, a file of this `group`, may have without widening access to its sources."""
    mode = 0o777
    for status, bit in _gates(target) if os.name == "posix" else ():
        others_pass = bool(status.st_mode & bit)
        members_pass = bool(status.st_mode & bit << 3)
        if not (members_pass if status.st_gid == group else others_pass):
            mode &= ~stat.S_IRWXG
        if not others_pass:
            mode &= ~stat.S_IRWXO
    return mode


def _gates(target: Path) -> Iterator[tuple[os.stat_result, int]]:
    """Each file and folder that guards the sources and not `target`, with the bit that lets others past it."""
    for source in _sources.get():
        with contextlib.suppress(OSError):
            if str(source) == "-":
                if stat.S_ISREG((status := os.fstat(0)).st_mode):
                    yield status, stat.S_IROTH
                continue
            path = Path(source).resolve()
            if not (path.is_file() or path.is_dir()):  # a pipe tells nothing of what went into it
                continue
            for own in (*path.parents, path, *path.rglob("*")):
                if own not in target.parents and own != target and own.exists():
                    yield (status := own.stat()), stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH


def user_cache_folder() -> Path | None:
    """Manyclass's folder in the user's cache, or None for a user without a home, as in many containers."""
    try:
        return user_cache_path("manyclass")
    except RuntimeError:
        return None


def check_private(status: os.stat_result) -> None:
    """Raise `PermissionError` unless this user owns the file or folder, and nobody else may write to it."""
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        raise PermissionError("another user may write to this cache")
