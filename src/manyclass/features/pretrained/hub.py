"""An encoder's files, in a folder or on Hugging Face. Only data is fetched: settings, vocabularies and weights."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from manyclass.compute import progress
from manyclass.core.errors import InputError, needed, quoted

CONFIG = "config.json"
PREPARATION = "preprocessor_config.json"  # only an encoder of images has it
_PATIENCE_SECONDS = 6

Choice = Callable[[list[str], str], list[str]]  # from the files that there are and the encoder's name, those to fetch


class Snapshot(NamedTuple):
    """`revision` is a commit of the hub, and empty for a folder of the user's."""

    folder: Path
    revision: str

    @property
    def listing(self) -> list[str]:
        paths = (path for pattern in ("*", "*/*") for path in self.folder.glob(pattern) if path.is_file())
        return sorted(path.relative_to(self.folder).as_posix() for path in paths)


def fetched(name: str, choose: Choice, extra: str, revision: str = "") -> Snapshot:
    """`name` may end in @REVISION. Without a network, an earlier download serves."""
    if name and (folder := Path(name)).is_dir():
        return Snapshot(folder, "")
    repository, revision = name.partition("@")[0], revision or name.partition("@")[2]
    hub = _library(name, extra)
    try:
        with _hub_faults(hub, name), hub.utils.disable_progress_bars():
            found = hub.HfApi().model_info(repository, revision=revision or None, timeout=_PATIENCE_SECONDS)
            files = choose([file.rfilename for file in found.siblings or []], name)
            # Asked for by its branch, the first file also leaves a note of the commit for when there is no network.
            folder = Path(hub.hf_hub_download(repository, CONFIG, revision=revision or None)).parent
            for file in files:
                progress.report(f"Fetching {file} of {repository}")
                hub.hf_hub_download(repository, file, revision=folder.name)
            return Snapshot(folder, folder.name)
    except _Unreachable as error:
        if (snapshot := downloaded(repository, revision, extra)) is None or not _has_all(snapshot, choose):
            raise InputError(
                f"The encoder {quoted(name)} is no folder here, and Hugging Face cannot be reached to fetch it. "
                "Check the network, or give a folder that holds the encoder."
            ) from error
        return snapshot


def downloaded(repository: str, revision: str, extra: str) -> Snapshot | None:
    hub = _library(repository, extra)
    with _hub_faults(hub, repository):
        config = hub.try_to_load_from_cache(repository, CONFIG, revision=revision or None)
    return Snapshot(Path(config).parent, Path(config).parent.name) if isinstance(config, str) else None


def _library(name: str, extra: str) -> Any:
    """With its modules `utils` and `errors`, which it does not import by itself."""
    needed("huggingface_hub.utils", f"The encoder {quoted(name)}", extra)
    return sys.modules["huggingface_hub"]


def _has_all(snapshot: Snapshot, choose: Choice) -> bool:
    with contextlib.suppress(InputError):
        return bool(choose(snapshot.listing, ""))
    return False


class _Unreachable(Exception):
    pass


@contextlib.contextmanager
def _hub_faults(hub: Any, name: str) -> Iterator[None]:
    unknown = f"There is no encoder {quoted(name)}: it is no folder here, and"
    try:
        yield
    except hub.errors.HFValidationError:
        raise InputError(f'{unknown} a name on Hugging Face looks like "owner/model".') from None
    except hub.errors.HfHubHTTPError as error:
        if error.response.status_code not in (400, 401, 403, 404):
            raise _Unreachable from error
        raise InputError(
            f"{unknown} Hugging Face has none by that name and revision that you may read. "
            "Check the spelling; for a private one, set HF_TOKEN."
        ) from error
    except (hub.errors.HTTPError, hub.errors.LocalEntryNotFoundError, ConnectionError) as error:
        raise _Unreachable from error
