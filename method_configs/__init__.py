"""The methods that nerfstudio finds through our entry points. They are settings of the same code."""

from confmesh_ns.studio.exporter import add_to_ns_export
from confmesh_ns.studio.startup import speed_up_stack_walks

from .default import confmesh
from .fast import confmesh_fast
from .fine import confmesh_fine
from .paper import confmesh_paper

__all__ = ["confmesh", "confmesh_fast", "confmesh_fine", "confmesh_paper"]

add_to_ns_export()
speed_up_stack_walks()
