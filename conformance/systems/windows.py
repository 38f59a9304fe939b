"""Processes and folders on Windows. `posix` has the same names, and says what they are for."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pywintypes
import win32api
import win32con
import win32file
import win32job
import winerror

assert sys.platform == "win32"

_LOCK_FILE = ".lock"
_SECONDS_TO_END = 10


def prepare_command() -> None:
    # What is piped or saved is then the same as on other systems, and not in a code page.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    # Workers end with the command. Closing this job would end us too, so that is left to Windows.
    job = _new_job()
    win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())
    job.Detach()


def _new_job() -> Any:
    """Its processes end when its handle closes, and a crash opens no dialog that waits."""
    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"]["LimitFlags"] = (
        win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
    )
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    return job


class Family:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], streams: Sequence[int]
    ) -> None:
        self._job = _new_job()
        # A process cannot remove the files that it has mapped, so what it leaves is removed here.
        self._scratch = tempfile.TemporaryDirectory(
            prefix="onnx-conformance-", ignore_cleanup_errors=True
        )
        env = {**env, "TMPDIR": self._scratch.name, "PYTHONIOENCODING": "utf-8"}
        # It also unbuffers the C streams, and Abseil's log then crashes under Wine.
        env.pop("PYTHONUNBUFFERED", None)
        self.leader = _suspended(command, env, streams)
        # Had it been running, it could have started a child outside the job, as a venv's does.
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(
            self._job, win32api.OpenProcess(rights, False, self.leader.pid)
        )
        psutil.Process(self.leader.pid).resume()

    def members(self) -> list[psutil.Process]:
        found = []
        for pid in self._pids():
            with suppress(psutil.Error):
                found.append(psutil.Process(pid))
        return found

    def is_leader_alone(self) -> bool:
        return self._pids() == (self.leader.pid,)

    def end(self) -> None:
        members = self.members()
        win32job.TerminateJobObject(self._job, 1)
        psutil.wait_procs(members, _SECONDS_TO_END)  # until then, their files stay open
        self.leader.wait()
        self._job.Close()
        self._scratch.cleanup()

    def _pids(self) -> tuple[int, ...]:
        return win32job.QueryInformationJobObject(self._job, win32job.JobObjectBasicProcessIdList)


def _suspended(
    command: Sequence[str], env: Mapping[str, str], streams: Sequence[int]
) -> subprocess.Popen[bytes]:
    # Windows itself looks beside our interpreter before it looks on PATH, and only for an .exe.
    program = os.path.normpath(shutil.which(command[0]) or command[0])
    stdin, stdout, stderr = streams
    # The child inherits the mode. Without it, a missing DLL opens a dialog.
    mode = win32api.SetErrorMode(win32con.SEM_FAILCRITICALERRORS | win32con.SEM_NOGPFAULTERRORBOX)
    try:
        return subprocess.Popen(
            [program, *command[1:]],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=env,
            creationflags=win32con.CREATE_SUSPENDED | win32con.CREATE_NEW_PROCESS_GROUP,
        )
    except OSError as error:
        raise OSError(error.errno, error.strerror, command[0]) from None  # it names no file
    finally:
        win32api.SetErrorMode(mode)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    lock = _lock(folder)
    try:
        yield
    finally:
        lock.Close()
        with suppress(OSError):
            folder.rmdir()


def _lock(folder: Path) -> Any:
    """A file that nobody else can open, and that Windows removes however we end."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return win32file.CreateFile(
                os.fspath(folder / _LOCK_FILE),
                win32con.GENERIC_WRITE,
                0,
                None,
                win32con.OPEN_ALWAYS,
                win32con.FILE_FLAG_DELETE_ON_CLOSE,
                None,
            )
        except pywintypes.error as error:
            if error.winerror == winerror.ERROR_SHARING_VIOLATION:
                raise BlockingIOError from None
            # The last holder may have removed the folder just now.
            if error.winerror != winerror.ERROR_PATH_NOT_FOUND or folder.exists():
                raise OSError(0, error.strerror.rstrip("."), None, error.winerror) from None
