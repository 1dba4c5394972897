"""What training minimises."""

from confmesh_ns.losses.objective import Objective

__all__ = ["Objective"]
