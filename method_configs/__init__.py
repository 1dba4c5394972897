"""The methods that nerfstudio finds through our entry points. They are settings of the same code."""

from confmesh_ns.patches.nerfstudio_commands import patch_running_command

from .default import confmesh
from .fast import confmesh_fast
from .fine import confmesh_fine
from .paper import confmesh_paper

__all__ = ["PRESETS", "confmesh", "confmesh_fast", "confmesh_fine", "confmesh_paper"]

PRESETS = {"fast": confmesh_fast, "default": confmesh, "fine": confmesh_fine, "paper": confmesh_paper}

patch_running_command()
