"""Processes, pipes and folders on Linux and macOS. `windows` has the same names."""

from __future__ import annotations

import fcntl
import os
import select
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from onnx_conformance.systems import descendants

assert sys.platform != "win32"


def prepare_command() -> None:
    """Set up the process of a command, before it prints or starts anything."""
    # A name on disk may hold bytes that are no text in this locale.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


class Family:
    """A process and all that it starts. None of them outlives us, and none gets our Ctrl-C."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], streams: Sequence[int]
    ) -> None:
        stdin, stdout, stderr = streams
        self._mark = f"ONNX_CONFORMANCE_{os.urandom(8).hex()}"
        env = {**env, self._mark: "1"}
        self.leader = subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, start_new_session=True
        )
        # However this process ends, even by SIGKILL, the pipe closes and the shell cleans up.
        clean_up = [sys.executable, "-P", descendants.__file__, str(self.leader.pid), self._mark]
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read _ || exec "$@"', "guard", *clean_up],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._members: list[psutil.Process] = []
        self._known_pids: set[int] = set()

    def members(self) -> list[psutil.Process]:
        """Finding children reads the whole process table, which costs as much as several cases."""
        pids = set(psutil.pids())
        if not pids <= self._known_pids:
            self._members = []
            if self.leader.returncode is None:
                with suppress(psutil.Error):
                    leader = psutil.Process(self.leader.pid)
                    self._members = [leader, *leader.children(recursive=True)]
        self._known_pids = pids
        return self._members

    def is_leader_alone(self) -> bool:
        group = []
        for pid in psutil.pids():
            with suppress(OSError):
                if pid and os.getpgid(pid) == self.leader.pid:
                    group.append(pid)
        return group == [self.leader.pid]

    def end(self) -> None:
        descendants.end_all(self.leader.pid, self._mark)
        self._guard.communicate(b"done\n")
        self.leader.wait()


class Pipes:
    """Our ends of a child's three streams, which never block. Each is known by a number."""

    def __init__(self) -> None:
        (its_in, self.stdin), (self.stdout, its_out), (self.stderr, its_err) = (
            os.pipe() for _ in range(3)
        )
        self.childs_ends = its_in, its_out, its_err  # the caller's to close
        self._poll = select.poll()
        self._is_writing = False
        for descriptor in (self.stdin, self.stdout, self.stderr):
            os.set_blocking(descriptor, False)
        for descriptor in (self.stdout, self.stderr):
            self._poll.register(descriptor, select.POLLIN)

    def write(self, data: memoryview) -> int:
        """How many bytes were taken. Raises BrokenPipeError."""
        try:
            return os.write(self.stdin, data)
        except BlockingIOError:
            return 0

    def read(self, stream: int, most: int) -> bytes | None:
        """None if there is nothing yet, and no bytes at the stream's end."""
        try:
            data = os.read(stream, most)
        except BlockingIOError:
            return None
        if not data:
            with suppress(KeyError):
                self._poll.unregister(stream)
        return data

    def wait(self, seconds: float, is_writing: bool) -> list[int]:
        """The streams that are ready."""
        if is_writing and not self._is_writing:
            self._poll.register(self.stdin, select.POLLOUT)
        elif self._is_writing and not is_writing:
            self._poll.unregister(self.stdin)
        self._is_writing = is_writing
        return [stream for stream, _ in self._poll.poll(1000 * seconds)]

    def close(self) -> None:
        for descriptor in (self.stdin, self.stdout, self.stderr):
            os.close(descriptor)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make the folder, and remove it afterwards if it is empty.

    Raises BlockingIOError if another holds it.
    """
    descriptor = _lock(folder)
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()
        os.close(descriptor)


def _lock(folder: Path) -> int:
    """The last holder may remove the folder at any step, and then it is made again."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(descriptor), folder.stat()):
                    return os.dup(descriptor)
            finally:
                os.close(descriptor)
