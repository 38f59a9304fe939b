"""What tests do differently on Windows: crash, press Ctrl-C, leave a process behind."""

import faulthandler
import os
import signal
import subprocess
import sys

IS_WINDOWS = sys.platform == "win32"
CRASH = "killed by an access violation (0xC0000005)" if IS_WINDOWS else "killed by SIGKILL"
SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]

_LEAVE_A_DAEMON = f"""
import subprocess
nothing = subprocess.DEVNULL
apart = dict(start_new_session=True, creationflags=getattr(subprocess, "DETACHED_PROCESS", 0))
print(subprocess.Popen({SLEEPER!r}, stdin=nothing, stdout=nothing, stderr=nothing, **apart).pid)
"""
# The key reaches every process of a console, so the sender joins the one that is meant.
_PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def crash():
    if IS_WINDOWS:
        faulthandler._read_null()
    os.kill(os.getpid(), signal.SIGKILL)


def start_daemon():
    """The id of a process that has no parent, and is in no session or console of ours."""
    return int(subprocess.check_output([sys.executable, "-S", "-c", _LEAVE_A_DAEMON]))


def in_a_terminal():
    """Options for `Popen`. A background job ignores Ctrl-C, and so would its children."""
    if IS_WINDOWS:
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        return {"creationflags": subprocess.CREATE_NO_WINDOW}
    return {
        "start_new_session": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }


def press_ctrl_c(process):
    """It must have been started `in_a_terminal`."""
    if IS_WINDOWS:
        subprocess.run([sys.executable, "-S", "-c", _PRESS_CTRL_C, str(process.pid)], check=True)
    else:
        os.killpg(process.pid, signal.SIGINT)
