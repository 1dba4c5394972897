"""The viewer's Mesh folder: the current mesh, made while training goes on."""

import copy
import itertools
import shlex
import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nerfstudio.viewer.viewer import VISER_NERFSTUDIO_SCALE_RATIO
from scipy.spatial.transform import Rotation

from confmesh_ns.export.run import export, within_face_limit
from confmesh_ns.export.source import TrainedScene, crop_box
from confmesh_ns.meshing.extract import EmptyCrop
from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import silently, watched_by
from confmesh_ns.viewer.display import MeshDisplay
from confmesh_ns.viewer.page import Status

_SHOWN_FACES = 500_000
"""More show more detail, and take longer to reach the browser."""
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]


class MeshPanel:
    """It is made in the Export tab, and `install` adds the rest."""

    def __init__(self, server: Any, controls: Any, config: Path) -> None:
        self.server, self.controls, self.config = server, controls, config
        self._busy, self._closed = threading.Lock(), threading.Event()
        self._shown: tuple[int, ExportSettings] | None = None
        """The step and the settings of the mesh in the page."""
        self._wanted = False
        self._unsent: Path | None = None
        with server.gui.add_folder("Mesh"):
            server.gui.add_markdown("<small>Copy this command. It follows the crop box and the format.</small>")
            self._command = server.gui.add_text("Command", "")

    def install(self, viewer: Any) -> None:
        self.viewer, gui, controls = viewer, self.server.gui, self.controls
        with gui.add_folder("Mesh", order=0):
            show, self._hider = gui.add_button("Show mesh"), gui.add_button("Hide mesh")
            self._display = MeshDisplay(self.server, VISER_NERFSTUDIO_SCALE_RATIO)
            self._format = gui.add_dropdown("Format", ("glb", "ply", "stl"))
            download = gui.add_button("Download mesh")
            self._status, self._staleness = Status(self.server), Status(self.server)
        self.note, self._starters = Status(self.server, order=-0.9), (show, download)
        show.on_click(lambda _: self._work(self._show))
        self._hider.on_click(lambda _: self._hide())
        download.on_click(lambda click: self._work(lambda: self._download(click.client_id)))
        self.server.on_client_connect(self._send)
        for element in (controls._crop_viewport, controls._crop_center, controls._crop_rot, controls._crop_scale):
            element.gui_handle.on_update(lambda _: self._follow_settings())
        self._format.on_update(lambda _: self._follow_settings())
        self._outline: Any = None
        self._follow_settings()
        threading.Thread(target=self._mark_when_stale, daemon=True).start()

    @property
    def shows_mesh(self) -> bool:
        """The Gaussians' picture lies at the same depth as the mesh, and would cover half of it."""
        return self._shown is not None

    def show_now(self) -> None:
        self._work(self._show)
        self.wait()

    def wait(self) -> None:
        """Until the mesh that is being made has been shown or saved."""
        with self._busy:
            pass

    def close(self) -> None:
        self._closed.set()
        self.wait()
        for control in (*self._starters, self._hider, self._display.shading):
            control.disabled = True

    def _settings(self) -> ExportSettings:
        settings = ExportSettings(format=self._format.value)
        if not self.controls.crop_viewport:
            return settings
        box = self.controls.crop_obb
        angles = Rotation.from_matrix(box.R.numpy()).as_euler("xyz")
        centre, rotation, sides = (tuple(round(value, 5) for value in part.tolist()) for part in (box.T, angles, box.S))
        return replace(settings, obb_center=centre, obb_rotation=rotation, obb_scale=sides)

    def _follow_settings(self) -> None:
        """Writes the command, and draws the crop box."""
        settings, scene = self._settings(), self.server.scene
        words = ["ns-export", "confmesh-mesh", "--load-config", str(self.config), "--output-dir", "mesh"]
        for name in ("center", "rotation", "scale"):
            if values := getattr(settings, f"obb_{name}"):
                words += [f"--obb-{name}", *(f"{value:.5f}" for value in values)]
        self._command.value = shlex.join([*words, "--format", str(settings.format)])
        self._outline = self._outline or scene.add_frame("/crop box", show_axes=False)
        self._outline.visible = bool(box := crop_box(settings))
        if box:
            corners = VISER_NERFSTUDIO_SCALE_RATIO * (box.centre + _CORNERS * box.sides @ box.axes.T)
            for k, edge in enumerate(_EDGES):
                scene.add_spline_catmull_rom(f"/crop box/{k}", corners[list(edge)], color=(255, 0, 200), line_width=3)

    def _mark_when_stale(self) -> None:
        while not self._closed.wait(0.5):
            step, settings = self._shown or (None, None)
            if settings and settings != replace(self._settings(), format=settings.format):
                self._staleness("Out of date: the crop box has changed. Press Show mesh.")
            else:
                behind = 0 if step is None else self.viewer.get_model().step - step
                self._staleness("Out of date: training has gone on. Press Show mesh." * (behind > 0))

    def _work(self, job: Callable[[], str]) -> None:
        def run() -> None:
            outcome = "Meshing failed. See the terminal."
            try:
                with silently(), watched_by(self._status):
                    outcome = job()
            except EmptyCrop:
                outcome = "The crop box holds no surface. Move or enlarge it, or switch cropping off."
            except InputError as error:
                outcome = f"No mesh: {error}"
            finally:
                self._status(outcome)
                for button in self._starters:
                    button.disabled = False
                self._busy.release()

        if self._busy.acquire(blocking=False):
            self._wanted = True
            for button in self._starters:
                button.disabled = True
            self._status("Meshing")
            threading.Thread(target=run, daemon=True).start()

    def _scene(self) -> tuple[int, TrainedScene]:
        """The step, and a copy of the model as it now is. Training waits only while it is copied."""
        model: Any = self.viewer.get_model()
        with self.viewer.train_lock or nullcontext():
            step, gaussians = model.step, type(model.gaussians)(*(v.detach().clone() for v in model.gaussians))
            objective = copy.deepcopy(model.objective, {id(model.objective.multi_view): None})
        return step, TrainedScene(
            gaussians, model.survey, model.masks, objective, model.config.mesh, model.find_originals
        )

    def _show(self) -> str:
        asked, (step, scene) = self._checked_settings(), self._scene()
        settings = replace(asked, target_num_faces=_SHOWN_FACES, refine_megapixels=0)
        scene = scene.as_asked(settings)
        mesh = within_face_limit(scene.refined_mesh(settings), scene, settings)
        if not self._wanted:
            return ""
        self._display.show(mesh)
        self._shown = step, asked
        self.viewer._trigger_rerender()
        return f"Showing {len(mesh.faces):,} faces."

    def _hide(self) -> None:
        self._wanted, self._shown = False, None
        self._display.show(None)
        self.viewer._trigger_rerender()
        self._status("")

    def _checked_settings(self) -> ExportSettings:
        if min((settings := self._settings()).obb_scale or [1]) <= 0:
            raise EmptyCrop
        return settings.for_file(Path(settings.file_name))

    def _download(self, client_id: int) -> str:
        """The file stays in the run's folder, as the page that asked for it may be gone by then."""
        settings = self._checked_settings()
        path = self.config.parent / "downloads" / settings.file_name
        export(self._scene()[1], settings, path)
        self._unsent, clients = path, self.server.get_clients()
        if clients:
            self._send(clients.get(client_id) or clients[max(clients)])
        return f"Saved {path}"

    def _send(self, client: Any) -> None:
        path, self._unsent = self._unsent, None
        if path:
            client.send_file_download(path.name, path.read_bytes())
