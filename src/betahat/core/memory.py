"""Refusing work that would not fit in memory, before any of it is done."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import number

_SHARE = 0.8
SAMPLE_THE_FILE = "Analyse a sample of the rows, from betahat.read(path, sample=) or --sample."


def _installed() -> float:
    """The machine's bytes, or its container's."""
    sizes = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes)


def memory_limit() -> float:
    """In bytes: the gigabytes of the variable `BETAHAT_MEMORY`, or else most of the machine's."""
    if not (setting := os.environ.get("BETAHAT_MEMORY")):
        return _SHARE * _installed()
    with suppress(ValueError):
        if float(setting) > 0:
            return 1e9 * float(setting)
    raise OptionError(
        f"The variable BETAHAT_MEMORY must be a number of gigabytes, but it is {setting!r}."
    )


def require_memory(
    work: str, size: float, remedy: str | Callable[[], str] = SAMPLE_THE_FILE
) -> None:
    """`work` begins a sentence, as in "A forest of 9,000,000 rows", and would take `size` bytes."""
    # Asking the system takes longer than a small fit does.
    if (size > 1e8 or "BETAHAT_MEMORY" in os.environ) and size > (limit := memory_limit()):
        remedy = remedy() if callable(remedy) else remedy
        raise DataError(
            f"{work} would take about {number(size / 1e9, 3)} GB of memory, and the limit is "
            f"{number(limit / 1e9, 3)} GB. {remedy} The variable BETAHAT_MEMORY sets another limit."
        )
