"""Writing files, so that a failure names its file and spoils nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A full disk shows in `write` or `close`, whose errors have no file name."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """All or nothing, so that a full disk leaves the old file whole."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with naming(path):
            with draft.open("wb") as file:
                yield file
            os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
