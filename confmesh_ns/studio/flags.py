"""Keeps inherited settings that we do not honour off the command line."""

from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, TypeVar

import tyro

Config = TypeVar("Config", bound=type)


def hide_inherited(*, but: tuple[str, ...] = ()) -> Callable[[Config], Config]:
    """Hides every field that a dataclass inherits and does not declare again, except those named."""

    def hide(config: Any) -> Any:
        for field in fields(config):
            if field.name not in but:
                config.__annotations__.setdefault(field.name, Annotated[Any, tyro.conf.Suppress])
        return config

    return hide
