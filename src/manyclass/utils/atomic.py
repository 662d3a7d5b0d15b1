"""Writing a file so that readers see the old one or the new one, never a part."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from manyclass.utils.permissions import allowed_mode

_OPEN_FILES = Path("/proc/self/fd")


@contextlib.contextmanager
def replacing(path: Path, is_private: bool = False) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, which takes its place only if the block ends well.

    On Linux the draft has no name until it is whole, so not even a kill can leave it behind. It has the old file's
    permissions, less any that its sources lack. If it `is_private`, only its owner has any.
    """
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft, nameless = target.with_name(f".manyclass-{secrets.token_hex(8)}.part"), _nameless_file(target.parent)
    try:
        with nameless or draft.open("x+b") as file:
            handle = _OPEN_FILES / str(file.fileno()) if nameless else draft
            own = os.fstat(file.fileno())
            allowed = 0o700 if is_private else allowed_mode(target, own.st_gid)
            mode = (target.stat() if target.exists() else own).st_mode & allowed
            if mode != stat.S_IMODE(own.st_mode):  # not every file system lets it be set
                handle.chmod(mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:  # only with a folder's descriptor, used or not, does Python follow the link
                os.link(handle, draft, src_dir_fd=file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = error.filename or (str(path) if error.errno else None)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> BinaryIO | None:
    if not hasattr(os, "O_TMPFILE") or not _OPEN_FILES.is_dir():
        return None
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    except OSError:  # not every file system has them
        return None
