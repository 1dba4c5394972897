"""A mesh in a viser page, with a choice of colouring."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import trimesh
import viser
from trimesh.exchange.gltf import export_glb

from confmesh_ns.export.formats import textured_glb, unlit
from confmesh_ns.export.shading import Shading, vertex_colours
from confmesh_ns.export.views import Opening
from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.viewer.text import confidence_legend

SHADINGS: tuple[Shading, ...] = "photo", "shape", "normal", "confidence"
_AHEAD = 0.06
"""A page opens this share of the way from a photo's place to its target, so that the photo's marker is behind it."""


class MeshDisplay:
    """Shows one mesh at a time."""

    def __init__(self, server: viser.ViserServer, scale: float = 1, shadings: Sequence[Shading] = SHADINGS) -> None:
        self.server, self.scale = server, scale
        self.mesh: Mesh | None = None
        self.shading = server.gui.add_dropdown("Colour by", shadings)
        self.legend = server.gui.add_markdown(confidence_legend(), visible=False)
        self.shading.on_update(lambda _: self.show(self.mesh))
        self._handle: Any = None

    def show(self, mesh: Mesh | None) -> None:
        self.mesh, self.legend.visible = mesh, bool(mesh) and self.shading.value == "confidence"
        if mesh:
            self._handle = self.server.scene.add_glb("/mesh", _as_glb(mesh, self.shading.value), scale=self.scale)
            self._handle.visible = True
        elif self._handle:
            self._handle.visible = False


def look_from(client: viser.ClientHandle, view: Opening, up: Sequence[float]) -> None:
    with client.atomic():
        camera = client.camera
        position, target = np.array(view.position), np.array(view.target)
        camera.position, camera.look_at = position + _AHEAD * (target - position), target
        camera.up_direction, camera.fov = np.array(up), view.fov


def _as_glb(mesh: Mesh, shading: Shading) -> bytes:
    if mesh.texture and shading == "photo":
        return textured_glb(mesh)
    # glTF's vertex colours are linear, and in bytes those could not tell dark shades apart.
    levels = np.arange(256, dtype=np.float32) / 255
    linear = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    shown = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    shown.vertex_attributes["_COLOUR"] = linear[vertex_colours(mesh, shading)]
    return export_glb(shown, include_normals=False, tree_postprocessor=_name_colours)


def _name_colours(tree: dict[str, Any]) -> None:
    attributes = tree["meshes"][0]["primitives"][0]["attributes"]
    attributes["COLOR_0"] = attributes.pop("_COLOUR")
    unlit(tree)
