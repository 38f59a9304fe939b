"""A scope's cases in a pytest suite of your own.

pytest examples/pytest -k Gather -x
pytest examples/pytest --lf
pytest examples/pytest -n 4
"""

from pathlib import Path

import pytest

from onnx_conformance import testing

CASES = testing.cases(scope=Path(__file__).with_name("scope.toml"), profile="quick")


@pytest.fixture(scope="session")
def backend():
    # For your own: testing.Backend("module:my_runtime", {"device": "NPU"})
    with testing.Backend("onnxruntime") as started:
        yield started


@pytest.mark.parametrize("case", CASES)
def test_conformance(backend, case):
    backend.check(case)
