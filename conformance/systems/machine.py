"""The machine that a result comes from, and the memory that processes take of it."""

from __future__ import annotations

import platform
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil


def cpu_name() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if model := _cpu_model().strip():
            return f"{model} ({platform.machine()})"
    return platform.processor() or platform.machine()


def _cpu_model() -> str:
    if sys.platform == "win32":
        import winreg

        first = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, first) as key:
            return winreg.QueryValueEx(key, "ProcessorNameString")[0]
    if sys.platform == "darwin":
        question = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(question, encoding="utf-8")
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    return next((it.partition(":")[2] for it in lines if it.startswith("model name")), "")


def system_name() -> str:
    with suppress(OSError):
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}"
    return platform.platform(terse=True)


def memory_of(processes: Iterable[psutil.Process]) -> int:
    """The bytes that are resident. No limit that a system offers means the same on all three."""
    used = 0
    for process in processes:
        with suppress(psutil.Error):
            used += process.memory_info().rss
    return used
