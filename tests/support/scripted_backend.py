"""An adapter that prints each request's id, does what the id says, and answers with its state."""

import os
import subprocess
import sys
import time
from typing import ClassVar

import numpy as np

from onnx_conformance.backends.adapter import Adapter
from support.systems import SLEEPER, crash

CAUSE = "model.mlir:4:10: error: the operand's rank is 3"


def buried(before, after):
    return "\n".join([*["note: on with the work"] * before, CAUSE, *["  at a frame"] * after])


class ScriptedAdapter(Adapter):
    options: ClassVar = {"forks": "yes or no"}

    def __init__(self, options):
        self.can_fork = options["forks"] == "yes"
        self.started_in = os.getpid()
        self.cases = 0
        self.hoard = []
        time.sleep(0.5)  # a real start lasts beyond the first look at its memory

    def version(self):
        return "1"

    def run(self, request):
        print(request.id, file=sys.stderr)
        self.cases += 1
        if request.id == "abandon":
            print(subprocess.Popen(SLEEPER).pid, file=sys.stderr)
        if request.id in ("ramble", "abort"):
            print(buried(20_000, 20_000), file=sys.stderr)
        if request.id == "ramble":
            raise RuntimeError(buried(500, 500))
        if request.id in ("crash", "abandon", "abort"):
            crash()
        if request.id == "eat":
            self.hoard.append(np.ones(2**26))
        if request.id == "leak":
            self.hoard.append(np.ones(2**16))
            time.sleep(0.002)
        if request.id in ("hang", "eat"):
            time.sleep(120)
        if request.id == "slow":
            time.sleep(0.4)
        return [np.array([self.started_in, self.cases]), *request.inputs.values()]
