"""A progress bar on the terminal, for work that turns out to be long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

DELAY_SECONDS = 1.0


@dataclass
class _State:
    label: str
    share: float = 0.0


_current: ContextVar[_State | None] = ContextVar("progress", default=None)


def _show(state: _State, finished: threading.Event) -> None:
    if finished.wait(DELAY_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    with Progress(
        *(SpinnerColumn(), label, BarColumn(), TimeElapsedColumn()),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(state.label, total=1)
        while not finished.wait(0.1):
            # A full bar would stop the clock, although more passes may follow.
            bar.update(task, description=state.label, completed=min(state.share, 0.99))


@contextmanager
def working(label: str) -> Iterator[None]:
    """Show `label` and a bar if the work inside lasts over a second and there is a terminal."""
    if _current.get() is not None or sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    state, finished = _State(label), threading.Event()
    display = threading.Thread(target=_show, args=(state, finished), daemon=True)
    token = _current.set(state)
    display.start()
    try:
        yield
    finally:
        finished.set()
        display.join()
        _current.reset(token)


def report_share(share: float) -> None:
    """Say how much of the current pass is done."""
    if state := _current.get():
        state.share = share


def report_stage(label: str) -> None:
    """Say what the work is doing now."""
    if state := _current.get():
        state.label = label
