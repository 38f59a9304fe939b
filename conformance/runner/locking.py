"""Keeps two commands from writing to one folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.systems.native import holding


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder and hold it. If nothing comes of the work, it is removed again."""
    with ExitStack() as held:
        try:
            held.enter_context(holding(folder))
        except BlockingIOError:
            raise UsageError(
                f"Another run is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot use {folder} for results: {error.strerror}.") from None
        yield
