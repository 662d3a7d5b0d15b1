"""Where caches lie, and whether another user could have written to them."""

import os
import stat
from pathlib import Path

from platformdirs import user_cache_path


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
