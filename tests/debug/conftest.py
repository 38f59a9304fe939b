import pytest

from support.debugging import Debugger


@pytest.fixture
def debug(tmp_path, monkeypatch, capsys):
    return Debugger(tmp_path, monkeypatch, capsys)
