"""The differentiable renderer: Gaussians and a camera in, per-pixel sums and depth out."""

from confmesh_ns.renderer.rasterize import render
from confmesh_ns.renderer.rendering import Rendering

__all__ = ["Rendering", "render"]
