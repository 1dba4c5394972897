"""Measuring between two clicked points of a mesh, and saving it at the size that this length gives."""

from typing import Any

import numpy as np
import viser

from confmesh_ns.capture.frame import Frame
from confmesh_ns.export.mesh_renderer import MeshRenderer
from confmesh_ns.settings import in_metres
from confmesh_ns.system.errors import InputError
from confmesh_ns.viewer.page import Status
from confmesh_ns.viewer.saved_mesh import SavedMesh

_COLOUR = 255, 0, 200


class Ruler:
    """`frame` takes the mesh to the page."""

    def __init__(self, server: viser.ViserServer, saved: SavedMesh, frame: Frame) -> None:
        self.server, self.saved, self.frame, self.length = server, saved, frame, 0.0
        self._ends: list[np.ndarray] = []
        self._renderer: MeshRenderer | None = None
        with server.gui.add_folder("Measure"):
            server.gui.add_button("Pick two points").on_click(lambda _: self._begin())
            self._status = Status(server)
            self._real = server.gui.add_text("Real length", "", hint="With its unit, such as 120mm")
            self._save = server.gui.add_button("Save at real size", disabled=True)
        self._save.on_click(lambda _: self._save_scaled())

    def _begin(self) -> None:
        self._renderer = self._renderer or MeshRenderer(self.saved.mesh)
        self._ends, self._save.disabled = [], True
        self.server.scene.on_pointer_event("click")(self._pick)
        self._status("Click the first point.")

    def _pick(self, click: Any) -> None:
        assert self._renderer
        point = self._renderer.hit(self.frame.to_input(np.array(click.ray_origin)), np.array(click.ray_direction))
        if point is None:
            return self._status("That missed the mesh. Click again.")
        self._ends.append(point)
        ends, scene = self.frame.from_input(np.array(self._ends)), self.server.scene
        size = 0.015 * float(np.linalg.norm(ends[-1] - click.ray_origin))
        scene.add_point_cloud("/ruler", ends, _COLOUR, point_size=size, point_shape="circle")
        scene.add_spline_catmull_rom("/ruler/line", ends[[0, -1]], color=_COLOUR, line_width=3)
        if len(ends) < 2:
            return self._status("Click the second point.")
        scene.remove_pointer_callback()
        self.length = float(np.linalg.norm(self._ends[1] - self._ends[0]))
        self._save.disabled = not (self.length and self.saved.path)
        return self._status(f"Length: {self.length:.4g} {self.saved.record.get('unit') or 'units'}")

    def _save_scaled(self) -> None:
        self._save.disabled = True
        try:
            self._status(f"Saved {self.saved.save_scaled(in_metres(self._real.value) / self.length)}")
        except InputError as error:
            self._status(f"Not saved: {error}")
        finally:
            self._save.disabled = False
