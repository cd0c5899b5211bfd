"""How loops are compiled: without the GIL, on first use, and kept on disk for later processes.

A kernel allocates nothing, so its caller hands it room to work in. That spares it reference counts,
which would cost more than the work in a small node of a tree, and halves the time to compile.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# An unsigned index spares the test for a negative one, which would count from the end.
unsigned = cast(Callable[[Any], int], np.uint32)
signed = cast(Callable[[Any], int], np.int64)


def kernel(function: F) -> F:
    """A loop that Python calls."""
    # numba would not notice a change in a step from another file, so the name carries all of them.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent):08x}"
    compiled = njit(**_OPTIONS)(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def step(function: F) -> F:
    """A function that only kernels call."""
    return cast(F, njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inlined(function: F) -> F:
    """A step that calls other steps and has one caller. Each level of calls is optimised anew."""
    return cast(F, njit(**_OPTIONS, inline="always")(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first preparing the compiler, which would take 0.3 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return self._load_overload(signature, context)


@cache
def _digest(folder: Path) -> int:
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once."""

    given = False

    def on_start(self, compiling: Any) -> None:
        ours = compiling.data["dispatcher"].py_func.__module__.startswith(__package__)
        if ours and not self.given and sys.stderr:
            self.given = True
            print(
                "betahat is compiling this method for your processor. That takes a few seconds, "
                "and only the first time.",
                file=sys.stderr,
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())
