"""Where a backend may answer in a forked child. For Python 3.7 and later."""

import sys

# Windows has no fork. On macOS, the system's libraries may crash in a forked child.
IS_FORK_SAFE = sys.platform not in ("win32", "darwin")
