"""What long work tells the user."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

# File names are printed, and brackets in them are not markup.
_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


def with_progress(items: Sequence[Item] | Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return track(items, description=f"{description:<24}", total=total, console=_console)
