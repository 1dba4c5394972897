"""From the keyword arguments of the Python API to the settings that the commands' flags fill."""

from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from typeguard import TypeCheckError, check_type

from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.errors import InputError


def as_settings(options: dict[str, Any], *kinds: type) -> list[Any]:
    """One of each kind of settings dataclass, from the `options` that name its fields. Any other is an InputError."""
    hints = {name: hint for kind in kinds for name, hint in get_type_hints(kind).items()}
    values = {name: _plain(value) for name, value in options.items()}
    for name, value in values.items():
        if name not in hints:
            guesses = "".join(f" Did you mean {guess}?" for guess in get_close_matches(name, hints, 1))
            raise InputError(f"there is no option {name}.{guesses}")
        try:
            check_type(value, hints[name])
        except TypeCheckError:
            wanted = getattr(hints[name], "__name__", "") if isinstance(hints[name], type) else str(hints[name])
            raise InputError(f"{name} cannot be {value!r}: it takes {wanted.replace('typing.', '')}.") from None
    return [kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values}) for kind in kinds]


def for_output(settings: ExportSettings, output: str | Path | None) -> tuple[ExportSettings, Path | None]:
    """The checked settings with the format that `output` asks for, and that as a path."""
    path = None if output is None else Path(output)
    return settings.for_file(path or Path(settings.file_name)), path


def _plain(value: Any) -> Any:
    """Lists, arrays and numpy's numbers become the tuples and numbers that flags give."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
