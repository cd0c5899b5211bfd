"""Work spread over threads, with results that do not depend on how many there are."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from betahat.core.errors import OptionError
from betahat.core.progress import report_share

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_SMALL = 30_000
# Below this many cells, starting threads takes longer than compiled work on them.
_THREADED_CELLS = 40_000


def thread_count() -> int:
    """The `BETAHAT_THREADS` variable, or else the cores that this process may use."""
    setting = os.environ.get("BETAHAT_THREADS")
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise OptionError(
            f"The variable BETAHAT_THREADS must be a whole number above 0, but it is {setting!r}."
        )
    return int(setting)


@cache
def _blas(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, so the libraries are looked for again once it is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread for as long as any caller, on any thread, asks for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limits = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limits.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limits.close()


# Idle BLAS threads spin for a while after each call, which takes the cores from our own threads.
serial_blas = _SerialBlas()


@cache
def _keep_memory() -> None:
    """Once glibc has freed a block this large, it keeps the memory of smaller ones.

    Otherwise every block's arrays would be mapped afresh, a page fault at a time.
    """
    bytes(30 << 20)


@contextmanager
def crunching(size: int) -> Iterator[None]:
    """The setting for passes over `size` cells: BLAS on one thread, and memory that is reused."""
    if size < _SMALL:
        yield
        return
    _keep_memory()
    with serial_blas():
        yield


def in_threads(
    work: Callable[[Item], Outcome], items: Iterable[Item], stop: Callable[[], object] = int
) -> Iterator[Outcome]:
    """Apply `work` to the items on all cores, and give the outcomes in the items' order.

    Only a few items are in hand at a time, so memory stays bounded and Ctrl-C is prompt. `stop` is
    called on an error, to cut short whatever is still running.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = thread_count()
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads)
    with serial_blas():
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BaseException:
            stop()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def in_turn(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    cells: int,
    stop: Callable[[], object] = int,
) -> Iterator[Outcome]:
    """Apply compiled work to the items, on all cores if it spans enough cells, with progress."""
    outcomes = in_threads(work, items, stop) if cells >= _THREADED_CELLS else map(work, items)
    for done, outcome in enumerate(outcomes, 1):
        report_share(done / len(items))
        yield outcome


def abandonable(work: Callable[[], Outcome]) -> Outcome:
    """Run a library's call that does not return to Python until it ends. Ctrl-C abandons it."""
    from concurrent.futures import Future, wait

    outcome: Future[Outcome] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # Not a daemon: BLAS is unloaded at exit, which would crash a call that is still running.
    threading.Thread(target=run).start()
    # On Windows, only a wait with a time limit lets Ctrl-C through.
    while not outcome.done():
        wait([outcome], 0.2)
    return outcome.result()
