"""Input that arrives bit by bit, and whose writer may be waiting for an answer."""

import io
import os
import select
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PAUSE_SECONDS = 0.002  # a writer of whole blocks sends the next one sooner; one of single lines is answered at once
_BLOCK_BYTES, _READ_BYTES = 2**12, 2**20


class Pipe(io.RawIOBase):
    """Where its writer pauses, it seems to end after the last whole line, until it is told to `resume`.

    The buffers above it thus hand over all that they hold, and do not wait for more.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lines, self._unfinished = descriptor, io.BytesIO(), b""
        self._pauses, self._is_after_line, self.is_paused = True, False, False

    @staticmethod
    def suits(file: IO[bytes]) -> bool:
        """Whether this is a pipe, a socket or a terminal, on a system that can wait for one."""
        return os.name == "posix" and not file.seekable()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._lines.readinto(buffer):
            return count
        if self._pauses and self._is_after_line and not self.is_paused:
            seconds = _PAUSE_SECONDS * (self._lines.tell() + len(self._unfinished) >= _BLOCK_BYTES)
            self.is_paused = not select.select([self._descriptor], [], [], seconds)[0]
        if self.is_paused:
            return 0
        data = self._unfinished + os.read(self._descriptor, _READ_BYTES)
        end = data.rfind(b"\n") + 1
        self._is_after_line, end = end > 0, end or len(data)
        self._lines, self._unfinished = io.BytesIO(data[:end]), data[end:]
        return self._lines.readinto(buffer)

    def resume(self) -> bool:
        """Lets the next read wait for more. Returns whether there was a pause, and not the true end."""
        was_paused, self.is_paused, self._is_after_line = self.is_paused, False, False
        return was_paused

    def stop_pausing(self) -> None:
        """For content in which a newline's byte ends nothing."""
        self._pauses = self.is_paused = False
