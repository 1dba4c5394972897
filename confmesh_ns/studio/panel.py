"""The viewer's Mesh folder: the current mesh, made while training goes on."""

import copy
import shlex
import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from nerfstudio.viewer.viewer import VISER_NERFSTUDIO_SCALE_RATIO
from nerfstudio.viewer.viewer_elements import ViewerControl
from scipy.spatial.transform import Rotation

from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import silently

_SHOWN_FACES = 500_000
"""More show more detail, and take longer to reach the browser."""


class MeshPanel(ViewerControl):
    """nerfstudio sets up any ViewerControl that it finds in the model, under both ns-train and ns-viewer."""

    def _setup(self, viewer: Any) -> None:
        from confmesh_ns.export.display import MeshDisplay

        super()._setup(viewer)
        gui = self.viser_server.gui
        self._busy = threading.Lock()
        with gui.add_folder("Mesh", order=0):
            gui.add_button("Show mesh").on_click(lambda _: self._start(self._show))
            gui.add_button("Hide mesh").on_click(lambda _: self._hide())
            self._display = MeshDisplay(self.viser_server, VISER_NERFSTUDIO_SCALE_RATIO)
            self._format = gui.add_dropdown("Format", ("glb", "ply", "stl"))
            gui.add_button("Download mesh").on_click(lambda click: self._start(lambda: self._download(click.client)))
            self._status = gui.add_markdown("")
            self._command = gui.add_text("Export command", "")
        controls = viewer.control_panel
        for element in (controls._crop_viewport, controls._crop_center, controls._crop_rot, controls._crop_scale):
            element.gui_handle.on_update(lambda _: self._write_command())
        self._format.on_update(lambda _: self._write_command())
        self._write_command()

    def _settings(self) -> ExportSettings:
        settings, controls = ExportSettings(format=self._format.value), self.viewer.control_panel  # type: ignore[arg-type]
        if not controls.crop_viewport:
            return settings
        box = controls.crop_obb
        angles = Rotation.from_matrix(box.R.numpy()).as_euler("xyz")
        centre, rotation, sides = (tuple(round(value, 5) for value in part.tolist()) for part in (box.T, angles, box.S))
        return replace(settings, obb_center=centre, obb_rotation=rotation, obb_scale=sides)

    def _write_command(self) -> None:
        settings, config = self._settings(), self.viewer.log_filename.parent / "config.yml"
        words = ["ns-export", "confmesh-mesh", "--load-config", str(config), "--output-dir", "mesh"]
        for name in ("center", "rotation", "scale"):
            if values := getattr(settings, f"obb_{name}"):
                words += [f"--obb-{name}", *(f"{value:.5f}" for value in values)]
        self._command.value = shlex.join([*words, "--format", str(settings.format)])

    def _start(self, work: Callable[[], str]) -> None:
        def run() -> None:
            self._status.content, outcome = "Meshing…", "Meshing failed. See the terminal."
            try:
                with silently():
                    outcome = work()
            except InputError as error:
                outcome = f"```\n{error}\n```"
            finally:
                self._status.content = outcome
                self._busy.release()

        if self._busy.acquire(blocking=False):
            threading.Thread(target=run, daemon=True).start()

    def _scene(self) -> Any:
        """A copy of the model as it now is. Training waits only while it is copied."""
        from confmesh_ns.export.source import TrainedScene

        model: Any = self.viewer.get_model()
        with self.viewer.train_lock or nullcontext():
            gaussians = type(model.gaussians)(*(values.detach().clone() for values in model.gaussians))
            objective = copy.deepcopy(model.objective, {id(model.objective.multi_view): None})
        return TrainedScene(gaussians, model.survey, model.masks, objective, model.config.mesh, model.find_originals)

    def _show(self) -> str:
        from confmesh_ns.export.run import within_face_limit

        settings = replace(self._settings(), target_num_faces=_SHOWN_FACES, refine_megapixels=0)
        scene, settings = self._scene().as_asked(settings), settings.for_file(Path(settings.file_name))
        mesh = within_face_limit(scene.refined_mesh(settings), scene, settings)
        self._display.show(mesh)
        self._draw_gaussians(False)
        return f"Showing {len(mesh.faces):,} faces."

    def _hide(self) -> None:
        self._display.show(None)
        self._draw_gaussians(True)
        self._status.content = ""

    def _draw_gaussians(self, wanted: bool) -> None:
        """The Gaussians' picture lies at the same depth as the mesh, and would cover half of it."""
        model: Any = self.viewer.get_model()
        model.hidden_in_viewer = not wanted
        self.viewer._trigger_rerender()

    def _download(self, client: Any) -> str:
        from confmesh_ns.export.run import export

        settings = self._settings()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, settings.file_name)
            export(self._scene(), settings.for_file(path), path)
            client.send_file_download(path.name, path.read_bytes())
        return f"Sent {path.name}."
