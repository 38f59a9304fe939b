"""A Wine prefix, conda-forge's Python for Windows, and a venv that has the suite."""

import os
import shutil
import subprocess
import sys

PYTHON = "3.12"
_NEEDED = {"wine": "Wine 8 or later, such as Debian's wine and wine64", "micromamba": "micromamba"}
# Wine's own C runtime lacks functions that NumPy calls, and its mount manager slows every `stat`.
# The others would each wait at a dialog, or write outside the prefix.
_OVERRIDES = "ucrtbase=n,b;mscoree=;mshtml=;winedbg.exe=;winemenubuilder.exe=;mountmgr.sys="
# `platform` asks WMI, which cannot answer there, and `shutil` calls CopyFile2 if it finds it.
_LACKING_IN_WINE = (
    'import sys, _winapi; sys.modules["_wmi"] = None; vars(_winapi).pop("CopyFile2", None)\n'
)


class Wine:
    """All that it makes is inside `folder`."""

    def __init__(self, folder):
        if lacking := [what for program, what in _NEEDED.items() if not shutil.which(program)]:
            sys.exit(f"This needs {' and '.join(lacking)} on PATH.")
        self._prefix, self._base, self._venv = (folder / it for it in ("prefix", "python", "venv"))
        self._env = {
            **os.environ,
            "WINEPREFIX": str(self._prefix),
            "WINEPATH": f"Z:{self._base};Z:{self._base}/Library/bin",
            "WINEDLLOVERRIDES": _OVERRIDES,
            "WINEDEBUG": "-all",
        }

    def install(self, wheel):
        if not (self._prefix / "system.reg").exists():
            self._prefix.mkdir(parents=True, exist_ok=True)
            self._run("winecfg", "-v", "win10")
        if not self._base.exists():
            create = "micromamba", "create", "-qy", "--platform=win-64", "-c", "conda-forge"
            subprocess.run([*create, "-p", self._base, f"python={PYTHON}"], check=True)
            # pip lands in a `lib` beside `Lib`, and Windows's Python cannot tell them apart.
            shutil.rmtree(self._base / "lib", ignore_errors=True)
        if not self._venv.exists():
            self._run(self._base / "python.exe", "-m", "venv", "--without-pip", self._venv)
        packages = self._venv / "Lib" / "site-packages"
        target = "--python-platform=windows", f"--python-version={PYTHON}", f"--target={packages}"
        wanted = "--reinstall-package=onnx-conformance", "-c", "constraints.txt", f"{wheel}[test]"
        subprocess.run(["uv", "pip", "install", "-q", *target, *wanted], check=True)
        (packages / "wine.pth").write_text(_LACKING_IN_WINE)

    def python(self, *arguments):
        self._run(self._venv / "Scripts" / "python.exe", *arguments)

    def _run(self, *command):
        """Through a pipe, as Python under Wine cannot print to a file of Linux's."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *command], env=self._env, **streams) as process:
            while printed := process.stdout.read1():
                sys.stdout.buffer.write(printed)
                sys.stdout.flush()
        if process.returncode:
            sys.exit(f"Status {process.returncode} from: {' '.join(map(str, command))}")
