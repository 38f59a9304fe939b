"""What Windows asks of those who write files: patience, and a prefix for long paths."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

# Without the prefix, a folder's path has at most 247 characters. This leaves room for the names
# inside a case's folder.
_LONGEST_PLAIN = 180
_PREFIX = "\\\\?\\"
_PAUSES = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0, 1.0) if sys.platform == "win32" else ()


def of_any_length(path: Path) -> Path:
    """The same place, by a path that the system takes however long it is."""
    if sys.platform == "win32":
        whole = os.path.abspath(path)
        if len(whole) > _LONGEST_PLAIN and not whole.startswith(_PREFIX):
            is_shared = whole.startswith("\\\\")
            return Path(f"{_PREFIX}UNC{whole[1:]}" if is_shared else _PREFIX + whole)
    return path


def move(source: Path, target: Path) -> None:
    """`os.replace`. Windows refuses while either is open, as a virus scanner has each new file."""
    for pause in _PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)
