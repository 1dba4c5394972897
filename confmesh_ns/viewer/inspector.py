"""The page for a finished mesh: `confmesh view`, and the end of `confmesh reconstruct --viewer`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import viser

from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.up import levelling, unit
from confmesh_ns.export.record import summary
from confmesh_ns.export.views import Opening
from confmesh_ns.system.report import Report
from confmesh_ns.viewer.display import SHADINGS, MeshDisplay, look_from
from confmesh_ns.viewer.page import require_port, serving, stay
from confmesh_ns.viewer.ruler import Ruler
from confmesh_ns.viewer.saved_mesh import SavedMesh
from confmesh_ns.viewer.text import as_text

_DISTANCE = 4
"""In the page's units, from the opening view to its target. viser's near plane and its controls suit that."""


def view(path: Path, host: str, port: int) -> None:
    """Serves the file until Ctrl-C."""
    require_port(port)
    saved = SavedMesh.read(path)
    with serving(host, port) as server:
        inspect(server, saved)
        stay()


def inspect(server: viser.ViserServer, saved: SavedMesh) -> None:
    """Replaces whatever the page shows with the mesh, upright and from the view that its record gives."""
    mesh, record, gui = saved.mesh, saved.record, server.gui
    up = _up(saved)
    opening = Opening(**record["view"]) if "view" in record else _from_outside(mesh.vertices, up)
    offset = np.subtract(opening.position, opening.target)
    frame = Frame(np.eye(3), np.array(opening.target), _DISTANCE / float(np.linalg.norm(offset)))
    opening = Opening((frame.scale * offset).tolist(), [0, 0, 0], opening.fov)

    gui.reset()
    server.scene.reset()
    gui.add_markdown(as_text(f"{saved.path.name if saved.path else 'The mesh'}: {len(mesh.faces):,} faces"))
    shadings = SHADINGS[0 if saved.has_colours else 1 : None if np.ptp(mesh.confidences) else -1]
    MeshDisplay(server, shadings=shadings).show(replace(mesh, vertices=frame.from_input(mesh.vertices)))
    if cameras := record.get("cameras"):
        group = server.scene.add_frame("/photos", show_axes=False, visible=False)
        for k, (*pose, fov, aspect) in enumerate(cameras):
            position, turn = frame.from_input(np.array(pose[:3])), np.array(pose[3:])
            server.scene.add_camera_frustum(
                f"/photos/{k}", fov, aspect, 0.14, (255, 120, 0), wxyz=turn, position=position
            )
        gui.add_checkbox("Show cameras", False).on_update(lambda box: setattr(group, "visible", box.target.value))
    Ruler(server, saved, frame)
    if "report" in record:
        with gui.add_folder("Report"):
            gui.add_markdown(as_text(summary(Report.of(record["report"]))))
    server.on_client_connect(lambda client: look_from(client, opening, up.tolist()))  # Also those that are there.


def _up(saved: SavedMesh) -> np.ndarray:
    if "up" in saved.record:
        return np.array(saved.record["up"], float)
    if saved.path and saved.path.suffix.lower() == ".glb":
        return np.array([0, 1.0, 0])
    facing = saved.mesh.normals.mean(axis=0)  # More of an open surface faces up than any other way.
    return unit(facing) if np.linalg.norm(facing) > 0.1 else np.array([0, 0, 1.0])


def _from_outside(vertices: np.ndarray, up: np.ndarray) -> Opening:
    """Framed by where most of the vertices are, as an unbounded mesh reaches very far."""
    centre = np.median(vertices, axis=0)
    size = np.quantile(np.linalg.norm(vertices - centre, axis=1), 0.8) or 1
    return Opening((centre + size * np.array([1.5, -2, 1.5]) @ levelling(up)).tolist(), centre.tolist(), 1)
