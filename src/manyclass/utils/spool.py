"""Objects that wait on disk, in a temporary file without a name: not even a kill can leave it behind."""

import mmap
import pickle
import tempfile
import threading
from typing import Any, NamedTuple, Self

import numpy as np

_ALIGNMENT = 64


class Place(NamedTuple):
    """Where an object lies in a spool. `sizes` are those of its pickle and of each of its arrays."""

    start: int
    sizes: tuple[int, ...]


class Spool:
    """A file of pickles, whose arrays are written as they lie in memory. Only this process sees it, so that is safe."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="manyclass-")  # noqa: SIM115
        self._lock, self._end = threading.Lock(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.raw.close()  # what a full disk has left in the buffer is not wanted

    def put(self, item: object) -> Place:
        """Append an object, and return its place."""
        arrays: list[pickle.PickleBuffer] = []
        records = [memoryview(pickle.dumps(item, 5, buffer_callback=arrays.append)), *(own.raw() for own in arrays)]
        with self._lock:
            start = self._file.seek(self._end)
            try:
                for record in records:
                    self._file.write(record)
                    self._file.write(bytes(-len(record) % _ALIGNMENT))
                self._file.flush()
            except OSError as error:
                cause = f"{error.strerror}, in this temporary folder (TMPDIR names another)"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from error
            self._end = self._file.tell()
        return Place(start, tuple(map(len, records)))

    def get(self, place: Place) -> Any:  # noqa: ANN401
        """A copy of the object."""
        content = np.empty(_ends(place)[-1], np.uint8).data
        with self._lock:
            self._file.seek(place.start)
            self._file.readinto(content)
        return _item(content, place)

    def mapped(self, place: Place) -> Any:  # noqa: ANN401
        """The object, with the file's own pages as its arrays: resident until let go, and changes to them last."""
        skipped = place.start % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(self._file.fileno(), skipped + _ends(place)[-1], offset=place.start - skipped)
        return _item(memoryview(pages)[skipped:], place)


def _ends(place: Place) -> list[int]:
    return np.cumsum([size + -size % _ALIGNMENT for size in place.sizes]).tolist()


def _item(content: memoryview, place: Place) -> object:
    starts = [0, *_ends(place)[:-1]]
    first, *arrays = (content[start : start + size] for start, size in zip(starts, place.sizes, strict=True))
    return pickle.loads(first, buffers=arrays)
