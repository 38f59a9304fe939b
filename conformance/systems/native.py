"""This system's way with processes, pipes and folders."""

import sys

if sys.platform == "win32":
    from onnx_conformance.systems.windows import Family, holding, prepare_command
    from onnx_conformance.systems.windows_pipes import Pipes
else:
    from onnx_conformance.systems.posix import Family, Pipes, holding, prepare_command

__all__ = ["Family", "Pipes", "holding", "prepare_command"]
