"""An encoder's files, in a folder or on Hugging Face. Only data is fetched: settings, vocabularies and weights."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from types import ModuleType

from manyclass.utils import progress
from manyclass.utils.errors import InputError, needed, quoted

CONFIG, MODULES = "config.json", "modules.json"  # every encoder has one of these
PREPARATION = "preprocessor_config.json"  # only an encoder of images has it
_PATIENCE_SECONDS = 6


@dataclass(frozen=True)
class Snapshot:
    """The files of an encoder at one revision, which is a commit of the hub, and empty for a folder of the user's."""

    name: str
    folder: Path
    revision: str = ""
    on_hub: tuple[str, ...] = ()  # the files that may be downloaded

    @property
    def listing(self) -> list[str]:
        """The files at the top and one folder down."""
        if self.on_hub:
            return sorted(file for file in self.on_hub if file.count("/") < 2)
        paths = (path for pattern in ("*", "*/*") for path in self.folder.glob(pattern) if path.is_file())
        return sorted(path.relative_to(self.folder).as_posix() for path in paths)

    def path(self, file: str) -> Path:
        """Where a file is on disk, once it has been downloaded if need be."""
        parts = PureWindowsPath(file)  # which takes either kind of slash
        if parts.anchor or ".." in parts.parts:
            raise InputError(f"The encoder {quoted(self.name)} names {quoted(file)}, outside itself. Choose another.")
        if file in self.on_hub and not (self.folder / file).is_file():
            progress.report(f"Fetching {file} of {self.name}")
            with _asking_hub(self.name) as hub:
                hub.hf_hub_download(self.name.partition("@")[0], file, revision=self.revision)
        if not (self.folder / file).is_file():
            raise InputError(f"The encoder {quoted(self.name)} lacks its file {quoted(file)}. Copy it again.")
        return self.folder / file


Choice = Callable[[Snapshot], list[str]]  # the files that are needed; it raises an InputError if some are not there


def fetched(name: str, choose: Choice, extra: str, revision: str = "") -> Snapshot:
    """Find an encoder, and download the chosen files. `name` may end in @REVISION.

    Without a network, an earlier download serves.
    """
    if name and (folder := Path(name)).is_dir():
        choose(snapshot := Snapshot(name, folder))
        return snapshot
    repository, revision = name.partition("@")[0], revision or name.partition("@")[2]
    needed("huggingface_hub", f"The encoder {quoted(name)}", extra)
    try:
        with _asking_hub(name) as hub:
            found = hub.HfApi().model_info(repository, revision=revision or None, timeout=_PATIENCE_SECONDS)
            files = tuple(file.rfilename for file in found.siblings or [])
            # Asked for by its branch, the first file also leaves a note of the commit for when there is no network.
            first = CONFIG if CONFIG in files else MODULES
            folder = Path(hub.hf_hub_download(repository, first, revision=revision or None)).parent
        snapshot = Snapshot(name, folder, folder.name, files)
        for file in choose(snapshot):
            snapshot.path(file)
        return snapshot
    except _Unreachable:
        if (earlier := downloaded(repository, revision, extra)) is None or not has_all(earlier, choose):
            raise
        return earlier


def downloaded(repository: str, revision: str, extra: str) -> Snapshot | None:
    """What an earlier download left, without asking the hub."""
    needed("huggingface_hub", f"The encoder {quoted(repository)}", extra)
    with _asking_hub(repository) as hub:
        found = [hub.try_to_load_from_cache(repository, file, revision=revision or None) for file in (CONFIG, MODULES)]
    folder = next((Path(path).parent for path in found if isinstance(path, str)), None)
    return Snapshot(repository, folder, folder.name) if folder else None


def has_all(snapshot: Snapshot, choose: Choice) -> bool:
    with contextlib.suppress(InputError):
        return bool([snapshot.path(file) for file in choose(snapshot)])
    return False


class _Unreachable(InputError):
    """The hub does not answer."""


@contextlib.contextmanager
def _asking_hub(name: str) -> Iterator[ModuleType]:
    """Give the hub's library, without its progress bars, and turn its errors into ours."""
    import huggingface_hub as hub
    from huggingface_hub import errors, utils

    unknown = f"There is no encoder {quoted(name)}: it is no folder here, and"
    unreachable = _Unreachable(
        f"The encoder {quoted(name)} is no folder here, and Hugging Face cannot be reached to fetch it. "
        "Check the network, or give a folder that holds the encoder."
    )
    try:
        with utils.disable_progress_bars():
            yield hub
    except errors.HFValidationError:
        raise InputError(f'{unknown} a name on Hugging Face looks like "owner/model".') from None
    except errors.HfHubHTTPError as error:
        if error.response.status_code not in (400, 401, 403, 404):
            raise unreachable from error
        raise InputError(
            f"{unknown} Hugging Face has none by that name and revision that you may read. "
            "Check the spelling; for a private one, set HF_TOKEN."
        ) from error
    except (errors.HTTPError, errors.LocalEntryNotFoundError, ConnectionError) as error:
        raise unreachable from error
