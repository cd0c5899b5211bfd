import shlex
import shutil

import pytest

from betahat.cli import run
from tests.support import REFERENCE


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line beside a copy of mixed.csv, and gives its status and two streams."""
    shutil.copy(REFERENCE / "mixed.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return lambda line: (run(shlex.split(line)), *capsys.readouterr())
