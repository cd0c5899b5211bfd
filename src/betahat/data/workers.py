"""Work on the user's Dask cluster, if they have a client for one."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any, TypeVar

from betahat.core.errors import BetahatError, DataError, OptionError
from betahat.core.progress import report_share
from betahat.core.threads import serial_blas

T = TypeVar("T")
_FAN_IN, _TASKS_IN_HAND, _PATIENCE_SECONDS = 8, 16, 10
_inside: ContextVar[bool] = ContextVar("inside", default=False)


def active_client() -> Any:
    """The default client, unless this code is itself a task, which must not wait for others."""
    if "distributed" not in sys.modules or _inside.get():
        return None
    from distributed import client, worker

    found: Any = client._get_global_client()
    in_task = hasattr(vars(worker)["thread_state"], "execution_state")
    return (
        found
        if found and found.status == "running" and not (in_task or found.asynchronous)
        else None
    )


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A client of this scheduler is the active one inside."""
    try:
        from dask import config
        from distributed import Client
    except ImportError:
        raise OptionError(
            'A scheduler needs Dask. Install it with `pip install "dask[dataframe,distributed]"`, '
            "or with betahat's extra `dask`."
        ) from None
    # A client that fails to connect would leave itself as Dask's scheduler.
    with config.set(scheduler=config.get("scheduler", None)):
        try:
            client: Any = Client(address, timeout=_PATIENCE_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise OptionError(
                f"Cannot reach a Dask scheduler at '{address}': {error}. Check that it is running, "
                "and give its address as in tcp://127.0.0.1:8786."
            ) from None
        with client:
            yield


def threads_of(client: Any) -> int:
    """How many tasks the workers can run at once. It waits a little for the first worker."""
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise DataError(
            "The Dask scheduler has no workers. Start one with `dask worker` and its address."
        ) from None
    return max(1, int(sum(client.nthreads().values())))


@contextmanager
def on_workers() -> Iterator[None]:
    """Failures of the cluster, and of the user's own tasks, as our errors."""
    try:
        with serial_blas():
            yield
    except (BetahatError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400]
        raise DataError(
            f"Dask could not finish the work. {type(error).__name__}: {reason}"
        ) from error


def _run(work: Callable[..., T], *arguments: Any) -> T:
    token = _inside.set(True)
    try:
        with serial_blas():
            return work(*arguments)
    finally:
        _inside.reset(token)


def task(work: Callable[..., Any], *inputs: Any) -> Any:
    """A call to make later, wherever its inputs are. Those are other tasks, or futures."""
    from dask.delayed import delayed

    return delayed(lambda *values: _run(work, *values), name="betahat", pure=False, traverse=False)(
        *inputs
    )


def computed(tasks: Sequence[Any]) -> list[Any]:
    from dask.base import compute

    if client := active_client():
        threads_of(client)
    with on_workers():
        return list(compute(*tasks))  # type: ignore[no-untyped-call]


def each_outcome(tasks: Sequence[Any]) -> Iterator[Any]:
    """The outcomes in order, with only a few in memory at a time."""
    for start in range(0, len(tasks), _TASKS_IN_HAND):
        report_share(start / len(tasks))
        yield from computed(tasks[start : start + _TASKS_IN_HAND])


def merged(tasks: Sequence[Any], merge: Callable[[T, T], T]) -> T:
    """The outcomes merged in order among the workers, so that only one comes back."""
    while len(tasks) > 1:
        groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
        tasks = [task(lambda *summaries: reduce(merge, summaries), *group) for group in groups]
    total: T = computed(tasks)[0]
    return total


class _Parcel:
    """Keeps Dask from looking inside a value, or calling it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _opened(parcel: _Parcel, item: _Parcel) -> Any:
    return _run(parcel.value, item.value)


def spread(client: Any, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """Apply `work` to the items on the workers, in order. It is sent once, with what it holds."""
    room, pending = 2 * threads_of(client), deque[Any]()
    with on_workers():
        # Every worker gets a copy, so the loss of one loses nothing.
        parcel = client.scatter(_Parcel(work), broadcast=True, hash=False)
    for done in range(len(items)):
        with on_workers():
            for item in items[done + len(pending) : done + room]:
                pending.append(client.submit(_opened, parcel, _Parcel(item), key=None, pure=False))
            outcome = pending.popleft().result()
        report_share((done + 1) / len(items))
        yield outcome
