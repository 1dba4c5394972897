"""From Gaussians to a mesh, with no grid: the scene is unbounded and detail follows the Gaussians."""

from confmesh_ns.meshing.extract import Mesher
from confmesh_ns.meshing.mesh import Mesh

__all__ = ["Mesh", "Mesher"]
