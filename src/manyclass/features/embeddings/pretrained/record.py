"""What a model keeps of its encoder: enough to find the same one again, and none of its weights."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from manyclass.features.embeddings.pretrained.hub import Choice, Snapshot, downloaded, fetched, has_all
from manyclass.format.schema import Cached, Schema, Value
from manyclass.utils.errors import InputError, quoted


class Runtime(NamedTuple):
    """The files that running an encoder takes, and the extra that runs it."""

    files: Choice
    extra: str


class Pretrained(Cached):
    """Identifies an encoder. `digest` is of the files that the vectors depend on, so a copy serves wherever it lies."""

    schema = Schema("pretrained", 1, {"name": Value(str), "revision": Value(str), "digest": Value(str)})
    source: str | None = None  # where the user says that it is; only then may it be downloaded
    _snapshot: Snapshot | None = None

    def __init__(self, snapshot: Snapshot, runtime: Runtime) -> None:
        self.name = snapshot.name.partition("@")[0] if snapshot.revision else str(snapshot.folder.resolve())
        self.revision, self.digest = snapshot.revision, _digest(snapshot, runtime)
        self._snapshot = snapshot

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:7]})" if self.revision else Path(self.name).name

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"source": self.source}

    def snapshot(self, runtime: Runtime) -> Snapshot:
        """Find the encoder's files, once, and check their digest."""
        if self._snapshot is None:
            revision = self.revision * (self.source == self.name)
            found = fetched(self.source, *runtime, revision) if self.source else self._at_hand(runtime)
            if _digest(found, runtime) != self.digest:
                raise InputError(
                    f"The files of {quoted(self.source or self.name)} are not those of {self}, which the model was "
                    "trained with. Give a copy of those, or train again."
                )
            self._snapshot = found
        return self._snapshot

    def _at_hand(self, runtime: Runtime) -> Snapshot:
        """Find the files on this machine, without downloading any."""
        name = self.name
        found = downloaded(name, self.revision, runtime.extra) if self.revision else Snapshot(name, Path(name))
        if found and has_all(found, runtime.files):
            return found
        download = f"--embeddings {self.name} to download it, or " * bool(self.revision)
        raise InputError(
            f"The model needs the encoder {self if self.revision else self.name}, which is not on this machine. "
            f"Add {download}--embeddings FOLDER for a copy. From Python, give `load` the same as `embeddings`."
        )


def _digest(snapshot: Snapshot, runtime: Runtime) -> str:
    whole = hashlib.sha256()
    for name in runtime.files(snapshot):
        with snapshot.path(name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
