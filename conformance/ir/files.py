"""Reading and writing files, so that a failure names its file and spoils nothing."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from onnx_conformance.errors import UsageError
from onnx_conformance.systems.paths import move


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
            move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def read_text(path: Path, what: str, largest: int) -> str:
    """A file that people edit, or that a shell has written. Raises UsageError."""
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(data) > largest:
        raise UsageError(f"{path} is larger than the limit of {largest >> 20} MB.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: it is not UTF-8. Save the file as UTF-8.") from None
