"""A mesh in a viser page, for the training viewer and for `confmesh view`."""

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import trimesh
import viser
from trimesh.exchange.gltf import export_glb

from confmesh_ns.export.formats import textured_glb, unlit
from confmesh_ns.export.shading import Shading, vertex_colours
from confmesh_ns.meshing.mesh import Mesh, Texture, vertex_normals
from confmesh_ns.scene.geometry_files import load_geometry
from confmesh_ns.system.errors import InputError, refuse_any
from confmesh_ns.system.progress import say


class MeshDisplay:
    """Shows one mesh at a time in a viser page, with a choice of colouring."""

    def __init__(
        self, server: viser.ViserServer, scale: float = 1, shadings: tuple[Shading, ...] = get_args(Shading)
    ) -> None:
        self.server, self.scale = server, scale
        self.mesh: Mesh | None = None
        self.shading = server.gui.add_dropdown("Colour by", shadings)
        self.shading.on_update(lambda _: self.show(self.mesh))
        self._handle: Any = None

    def show(self, mesh: Mesh | None) -> None:
        self.mesh = mesh
        if mesh:
            self._handle = self.server.scene.add_glb("/mesh", _as_glb(mesh, self.shading.value), scale=self.scale)
        elif self._handle:
            self._handle.visible = False


def _as_glb(mesh: Mesh, shading: Shading) -> bytes:
    if mesh.texture and shading == "photo":
        return textured_glb(mesh)
    linear = (255 * (vertex_colours(mesh, shading) / 255) ** 2.2).round().astype(np.uint8)  # As glTF has them.
    shown = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=linear, process=False)
    return export_glb(shown, include_normals=False, tree_postprocessor=unlit)


def view(path: Path, host: str, port: int) -> None:
    """Serves the file until Ctrl-C."""
    refuse_any({f"--port must be from 0 to 65,535, not {port}": not 0 <= port <= 65_535})
    mesh = _read(path)
    # Centred and scaled by where most of the vertices are, as an unbounded mesh reaches very far.
    centre = np.median(mesh.vertices, axis=0)
    size = np.median(np.linalg.norm(mesh.vertices - centre, axis=1)) or 1
    server = viser.ViserServer(host, port, verbose=False)
    facing = mesh.normals.mean(axis=0)  # More surface faces up than any other way.
    up = np.array([0, 1.0, 0]) if path.suffix.lower() == ".glb" else facing / max(np.linalg.norm(facing), 1e-9)
    server.scene.set_up_direction(tuple(up) if up.any() else "+z")
    shadings = get_args(Shading)[: 3 if np.ptp(mesh.confidences) else 2]
    MeshDisplay(server, shadings=shadings).show(replace(mesh, vertices=1.5 * (mesh.vertices - centre) / size))
    say(f"{len(mesh.faces):,} faces at http://{host}:{server.get_port()}. Ctrl-C ends it.")
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def _read(path: Path) -> Mesh:
    loaded = load_geometry(path)
    if not len(faces := np.asarray(getattr(loaded, "faces", ()))):
        raise InputError(f"{path} has no faces.")
    vertices, visual = np.asarray(loaded.vertices), loaded.visual
    normals = vertex_normals(vertices, faces)
    shaded = (150 + 100 * normals @ (0.36, 0.48, 0.8)).astype(np.uint8)[:, None].repeat(3, axis=1)
    colours, texture = visual.vertex_colors[:, :3] if visual.kind == "vertex" else shaded, None
    material = getattr(visual, "material", None)
    if image := getattr(material, "baseColorTexture", None) or getattr(material, "image", None):
        texture = Texture(np.asarray(image.convert("RGB")), visual.uv * (1, -1) + (0, 1))
    stored = loaded.metadata.get("_ply_raw", {}).get("vertex", {})
    confidences = (
        stored["data"]["confidence"] if "confidence" in stored.get("properties", ()) else np.ones(len(vertices))
    )
    return Mesh(vertices, faces, normals, colours, np.ravel(confidences), texture)
