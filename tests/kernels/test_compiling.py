import os
import subprocess
import sys

SCRIPT = """
import numpy as np
from betahat.kernels.trees.bags import draw
counts = np.zeros((1, 5))
draw(np.zeros(1, np.uint64), 7, counts)
print(counts.sum())
"""


def run(**variables):
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.strip() == "7.0", done.stderr
    return done.stderr


def test_only_the_first_process_compiles_and_it_says_so(tmp_path):
    assert run(NUMBA_CACHE_DIR=str(tmp_path)).count("compiling") == 1
    assert not run(NUMBA_CACHE_DIR=str(tmp_path))


def test_it_works_with_nowhere_to_keep_the_code():
    assert "compiling" in run(NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator")
