"""Accurate unbounded meshes from photos. The names here are the public API, which docs/python.md describes.

Each is imported when it is first used, because torch and nerfstudio take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confmesh_ns.losses.custom import TrainingStep
    from confmesh_ns.meshing.mesh import Mesh
    from confmesh_ns.pipeline.reconstruct import mesh_splat, reconstruct
    from confmesh_ns.pipeline.result import Result
    from confmesh_ns.pipeline.run import Run, load_run
    from confmesh_ns.renderer import Rendering, render
    from confmesh_ns.scene.camera import Camera
    from confmesh_ns.scene.gaussians import Gaussians
    from confmesh_ns.system.errors import InputError
    from confmesh_ns.system.report import Report

__all__ = [
    "Camera", "Gaussians", "InputError", "Mesh", "Rendering", "Report", "Result", "Run", "TrainingStep",
    "load_run", "mesh_splat", "reconstruct", "render",
]  # fmt: skip

_MODULES = {
    "losses.custom": ["TrainingStep"],
    "meshing.mesh": ["Mesh"],
    "pipeline.reconstruct": ["mesh_splat", "reconstruct"],
    "pipeline.result": ["Result"],
    "pipeline.run": ["Run", "load_run"],
    "renderer": ["Rendering", "render"],
    "scene.camera": ["Camera"],
    "scene.gaussians": ["Gaussians"],
    "system.errors": ["InputError"],
    "system.report": ["Report"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
