import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

if sys.platform != "linux":
    pytest.skip("Only Linux enforces a cap on addresses", allow_module_level=True)

from tests.formula.vast import CASES


def test_each_is_refused_with_little_memory_and_time():
    command = [sys.executable, "-W", "ignore", "-m", "tests.formula.vast"]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    run = subprocess.run(command, cwd=ROOT, env=one_thread, capture_output=True, text=True)
    refusals = dict(map(json.loads, run.stdout.splitlines()))
    assert (run.returncode, list(refusals)) == (0, list(CASES)), run.stderr
    for name, (_, message) in CASES.items():
        assert message in refusals[name]
