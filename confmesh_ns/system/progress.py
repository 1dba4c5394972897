"""What long work tells the user."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn, TimeRemainingColumn

Item = TypeVar("Item")

# File names are printed, and brackets in them are not markup.
_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_silent = ContextVar("silent", default=False)


def say(message: str) -> None:
    """Prints a line for the user, unless inside `silently`."""
    if not _silent.get():
        _console.print(message.encode(errors="replace").decode())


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
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with how much is done. With no total, the bar only shows that work goes on."""
    *columns, _ = Progress.get_default_columns()
    clock = TimeRemainingColumn(elapsed_when_finished=True) if total else TimeElapsedColumn()
    with Progress(*columns, clock, console=_console, disable=_silent.get(), refresh_per_second=4) as bar:
        task = bar.add_task(f"{description:<24}", total=total)
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, total=1, completed=1)


def with_progress(items: Sequence[Item] | Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields the items while a bar shows how many are done. `total` is their number, if they have no length."""
    with progress_bar(description, len(items) if isinstance(items, Sequence) else total) as report:
        for done, item in enumerate(items, start=1):
            yield item
            report(done)
