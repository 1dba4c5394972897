"""What a reconstruction returns."""

from dataclasses import dataclass
from pathlib import Path

from confmesh_ns.meshing import Mesh
from confmesh_ns.system.report import Report


@dataclass(frozen=True)
class Result:
    """The mesh, its report, and the run that it came from."""

    mesh: Mesh
    """As a PLY file has it: in the poses' frame and unit, unless `object`, `size` or `marker_size` gives another."""
    report: Report
    run: Path
    """The trained run's folder, for `load_run`. With `blocks`, a folder that holds a run for each block."""
