"""What long work tells the user."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn, TimeRemainingColumn

# File names are printed, and brackets in them are not markup.
_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_silent = ContextVar("silent", default=False)

type Watcher = Callable[[str, float | None], None]
"""It is told what is being done, and what share of that is done if it is known."""
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=lambda description, share: None)


def say(message: str) -> None:
    """Prints a line for the user, unless inside `silently`."""
    if not _silent.get():
        _console.print(message.encode(errors="replace").decode())


def is_attended() -> bool:
    """Whether somebody is at a terminal, who could press Ctrl-C."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def some_of(names: Sequence[str]) -> str:
    """A list that is short enough for one line."""
    return ", ".join(names) if len(names) <= 6 else f"{', '.join(names[:4])} and {len(names) - 4:,} more"


@contextmanager
def silently() -> Iterator[None]:
    """For work in a side thread, whose messages would garble training's."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Passes on the progress of the work inside."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with how much is done. With no total, the bar only shows that work goes on."""
    *columns, _ = Progress.get_default_columns()
    clock = TimeRemainingColumn(elapsed_when_finished=True) if total else TimeElapsedColumn()
    with Progress(*columns, clock, console=_console, disable=_silent.get(), refresh_per_second=4) as bar:
        task = bar.add_task(f"{description:<24}", total=total)
        watcher = _watcher.get()

        def report(done: float) -> None:
            bar.update(task, completed=done)
            watcher(description, done / total if total else None)

        report(0)
        yield report
        bar.update(task, total=1, completed=1)


def with_progress[Item](
    items: Sequence[Item] | Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """Yields the items while a bar shows how many are done. `total` is their number, if they have no length."""
    with progress_bar(description, len(items) if isinstance(items, Sequence) else total) as report:
        for done, item in enumerate(items, start=1):
            yield item
            report(done)
