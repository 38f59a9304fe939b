"""Keeps two commands from writing to one folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onnx_conformance.errors import UsageError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. If nothing comes of the work, it is removed again."""
    try:
        descriptor = _lock(folder)
    except BlockingIOError:
        raise UsageError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot use {folder} for results: {error.strerror}.") from None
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
