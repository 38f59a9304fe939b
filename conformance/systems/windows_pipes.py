"""`posix.Pipes` for Windows, where only a named pipe can be waited for beside others."""

from __future__ import annotations

import math
import os
import sys

import pywintypes
import win32event
import win32file
import win32pipe
import winerror

assert sys.platform == "win32"

_CAPACITY = 2**16
_LARGEST_WRITE = 2**20
_FIRST_INSTANCE = 0x00080000  # FILE_FLAG_FIRST_PIPE_INSTANCE: nobody else may have made the pipe
_ENDS = (winerror.ERROR_BROKEN_PIPE, winerror.ERROR_NO_DATA, winerror.ERROR_PIPE_NOT_CONNECTED)


class _Pipe:
    """Our end has at most one operation under way. Its event is set whenever it has none."""

    def __init__(self, *, is_ours_to_write: bool) -> None:
        name = rf"\\.\pipe\onnx-conformance-{os.urandom(16).hex()}"
        way = win32pipe.PIPE_ACCESS_DUPLEX if is_ours_to_write else win32pipe.PIPE_ACCESS_INBOUND
        self._handle = win32pipe.CreateNamedPipe(
            name,
            way | win32file.FILE_FLAG_OVERLAPPED | _FIRST_INSTANCE,
            win32pipe.PIPE_TYPE_BYTE | win32pipe.PIPE_REJECT_REMOTE_CLIENTS,
            1,
            _CAPACITY,
            _CAPACITY,
            0,
            None,
        )
        self.childs_end = os.open(name, os.O_RDWR if is_ours_to_write else os.O_WRONLY)
        self._operation = pywintypes.OVERLAPPED()
        self.event = self._operation.hEvent = win32event.CreateEvent(None, True, True, None)
        self._buffer: object = None  # Windows uses it until the operation ends
        self.has_ended = False

    def write(self, data: memoryview) -> int:
        if self._is_busy():
            return 0
        self._buffer = part = bytes(data[:_LARGEST_WRITE])
        try:
            win32file.WriteFile(self._handle, part, self._operation)
        except pywintypes.error as error:
            win32event.SetEvent(self.event)
            self._end(error)
            raise BrokenPipeError from None
        return len(part)

    def read(self, most: int) -> bytes | None:
        try:
            available = win32pipe.PeekNamedPipe(self._handle, 0)[1]
            if not available:
                return None
            self._finish()  # a read of no bytes, which these have ended
            buffer = win32file.AllocateReadBuffer(min(available, most))
            win32file.ReadFile(self._handle, buffer, self._operation)
            return bytes(buffer[: win32file.GetOverlappedResult(self._handle, self._operation, 1)])
        except pywintypes.error as error:
            self._end(error)
            return b""

    def watch(self) -> None:
        """Have the event set when there is something to read. A read of no bytes does that."""
        if not self._is_busy():
            try:
                self._buffer = win32file.ReadFile(self._handle, 0, self._operation)[1]
            except pywintypes.error:
                win32event.SetEvent(self.event)  # `read` will meet the error

    def close(self) -> None:
        """Nobody has the other end any more, so an operation under way is about to end."""
        win32file.CancelIo(self._handle)
        self._finish()
        self._handle.Close()

    def _is_busy(self) -> bool:
        return win32event.WaitForSingleObject(self.event, 0) == win32event.WAIT_TIMEOUT

    def _finish(self) -> None:
        win32event.WaitForSingleObject(self.event, win32event.INFINITE)

    def _end(self, error: pywintypes.error) -> None:
        if error.winerror not in _ENDS:
            raise OSError(0, error.strerror, None, error.winerror) from None
        self.has_ended = True


class Pipes:
    stdin, stdout, stderr = range(3)

    def __init__(self) -> None:
        self._pipes = [_Pipe(is_ours_to_write=it == self.stdin) for it in range(3)]
        self.childs_ends = tuple(it.childs_end for it in self._pipes)

    def write(self, data: memoryview) -> int:
        return self._pipes[self.stdin].write(data)

    def read(self, stream: int, most: int) -> bytes | None:
        return self._pipes[stream].read(most)

    def wait(self, seconds: float, is_writing: bool) -> list[int]:
        """All that may be ready: Windows names only the first, which could starve the others."""
        streams = [it for it in (self.stdout, self.stderr) if not self._pipes[it].has_ended]
        for stream in streams:
            self._pipes[stream].watch()
        if is_writing:
            streams.append(self.stdin)
        events = [self._pipes[it].event for it in streams]
        outcome = win32event.WaitForMultipleObjects(events, False, math.ceil(1000 * seconds))
        return [] if outcome == win32event.WAIT_TIMEOUT else streams

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
