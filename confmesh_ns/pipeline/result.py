"""What a reconstruction returns."""

from dataclasses import dataclass
from pathlib import Path

from confmesh_ns.meshing import Mesh


@dataclass(frozen=True)
class Report:
    """Facts about how a mesh was made."""

    photos_used: int
    """How many photos were trained on. Those that could not be posed or decoded do not count."""


@dataclass(frozen=True)
class Result:
    """The mesh, its report, and the run that it came from."""

    mesh: Mesh
    """In the frame and unit of the input's poses, whatever the file's own frame."""
    report: Report
    run: Path
    """The trained run's folder, for `load_run`. With `blocks`, a folder that holds a run for each block."""
