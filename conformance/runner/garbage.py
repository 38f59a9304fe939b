"""Python's cycle collector, set for the suite's own processes."""

import gc


def collect_seldom() -> None:
    """Cases and results make few cycles, so most scans at the default rate would find nothing."""
    gc.set_threshold(250_000)
