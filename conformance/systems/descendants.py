"""Ends all that a backend started: `python descendants.py GROUP MARK`.

A process can leave its group and outlive its parent, but it inherits the environment. So the
backend is started with a variable named MARK.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys

import psutil

assert sys.platform != "win32"


def end_all(group: int, mark: str) -> None:
    doomed = _children(group)
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    ended: set[psutil.Process] = set()
    # One of them may start another while they are being ended.
    while doomed := (doomed | _marked(mark)) - ended:
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        ended |= doomed


def _children(pid: int) -> set[psutil.Process]:
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def _marked(mark: str) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if mark in (process := psutil.Process(pid)).environ():
                found.add(process)
    return found


if __name__ == "__main__":
    end_all(int(sys.argv[1]), sys.argv[2])
