"""The files that a mesh must not replace."""

import json
from collections.abc import Iterable
from pathlib import Path

from confmesh_ns.system.errors import InputError


def record_path(mesh: Path) -> Path:
    return mesh.with_name(f"{mesh.name}.json")


def require_no_input(mesh: Path, inputs: Iterable[Path]) -> None:
    """Raises an InputError if the `mesh` file, or one that is written beside it, is among the `inputs` by any name."""
    if existing := [path for path in (mesh, record_path(mesh), Path(f"{mesh}.png")) if path.exists()]:
        for path in inputs:
            if path.exists() and any(map(path.samefile, existing)):
                raise InputError(f"the mesh would replace {path}, which is part of the input. Choose another output.")


def require_ours(mesh: Path, data: Path) -> None:
    """For a name that the user did not choose: it may replace only our own unchanged mesh of the same `data`."""
    if not mesh.exists():
        return
    try:
        record = json.loads(record_path(mesh).read_bytes())
        ours = record["bytes"] == mesh.stat().st_size and data.samefile(record["report"]["input"])
    except (OSError, ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        raise InputError(
            f"{mesh} exists, and is not known to be a mesh of {data}. Name the file to write with --output."
        )
