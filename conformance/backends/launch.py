"""Starts a Python backend's process: `python launch.py MODULE:CLASS`.

The interpreter may be any from 3.7 up, and need not have this package installed.
"""

import importlib
import importlib.util
import os
import sys


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # Our modules must not shadow a backend's.
    sys.path[:] = [it for it in sys.path if os.path.realpath(it) != os.path.realpath(here)]
    root = os.path.dirname(here)
    spec = importlib.util.spec_from_file_location(
        "onnx_conformance", os.path.join(root, "__init__.py"), submodule_search_locations=[root]
    )
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    importlib.import_module("onnx_conformance.backends.serve").serve(sys.argv[1])


if __name__ == "__main__":
    main()
