"""nerfstudio's viewer as we want it: where it opens, what state it shows, and how it ends."""

import threading
from functools import partial
from pathlib import Path
from typing import Any

import nerfstudio.viewer.viewer
import numpy as np
import torch
from nerfstudio.cameras.cameras import Cameras, CameraType
from nerfstudio.viewer.export_panel import populate_export_tab, populate_splat_tab
from nerfstudio.viewer.render_state_machine import RenderStateMachine
from nerfstudio.viewer.viewer import VISER_NERFSTUDIO_SCALE_RATIO
from nerfstudio.viewer.viewer_elements import ViewerControl
from torch import Tensor

from confmesh_ns.export.shading import confidence_colours
from confmesh_ns.export.views import Opening, opening_view
from confmesh_ns.patches.nerfstudio_viewer import adapt_viewer
from confmesh_ns.patches.viser_client import open_server
from confmesh_ns.system.progress import is_attended
from confmesh_ns.viewer.page import Status, say_goodbye, shared_server, stay
from confmesh_ns.viewer.text import confidence_legend

_open: dict[Any, "ViewerHooks"] = {}
"""By server."""


class ViewerHooks(ViewerControl):
    """nerfstudio sets up any ViewerControl that it finds in the model, under both ns-train and ns-viewer."""

    def __init__(self) -> None:
        super().__init__()
        self.panel: Any = None
        adapt_viewer(nerfstudio.viewer.viewer, _server, _fill_export_tab)

    def _setup(self, viewer: Any) -> None:
        from confmesh_ns.viewer.display import look_from

        super()._setup(viewer)
        server, model = self.viser_server, viewer.get_model()
        _open[server], self._status = self, Status(server, order=-1)
        self._legend = server.gui.add_markdown(confidence_legend(), visible=False, order=-0.4)
        self.panel.install(viewer)
        position, target, fov = opening_view(model.survey.cameras, model.means.numpy(force=True))
        opening = Opening(*(VISER_NERFSTUDIO_SCALE_RATIO * np.array([position, target])).tolist(), fov)  # type: ignore
        up = (model.survey.frame.rotation @ model.survey.up).tolist()
        server.on_client_connect(partial(look_from, view=opening, up=up))
        if viewer.trainer is None:
            self.show_end(model.step + 1)

    def show_end(self, done: int) -> None:
        """For a run that does not train on."""
        viewer, steps = self.viewer, self.viewer.get_model().config.steps  # type: ignore[attr-defined]
        viewer.pause_train.visible = viewer.resume_train.visible = False
        viewer.update_step(done)
        self._status(
            f"Training has finished, after {done:,} steps."
            if done >= steps
            else f"Training stopped at step {done:,} of {steps:,}."
        )

    def conclude(self, done: int, *, finished: bool) -> None:
        """Ends ns-train's page, on the mesh if somebody is watching."""
        self.show_end(done)
        self.panel.wait()
        if self.viser_server is shared_server():
            return
        watched = finished and bool(self.viser_server.get_clients())
        if watched:
            self.panel.show_now()
        if (watched and is_attended()) or (finished and not self.viewer.config.quit_on_train_completion):
            stay()
        self.panel.close()
        say_goodbye(self.viser_server, "Finished" if finished else "Stopped")

    @property
    def is_drawing(self) -> bool:
        """Whether the picture that is being made is for the page."""
        return isinstance(threading.current_thread(), RenderStateMachine)

    def drawable(self, camera: Cameras) -> Cameras:
        """An error would end the page's thread, so other lenses are drawn as a perspective one."""
        other = int(camera.camera_type) != CameraType.PERSPECTIVE.value
        self.panel.note("Only perspective views can be rendered, so this path is previewed as one." * other)
        camera.camera_type = torch.full_like(camera.camera_type, CameraType.PERSPECTIVE.value)
        return camera

    def coloured(self, images: dict[str, Tensor], usual_confidence: Tensor) -> dict[str, Tensor]:
        """The images with the confidence in the colours that the mesh has for it."""
        controls = self.viewer.control_panel
        shown = "confidence" in (controls.output_render, controls.split and controls.split_output_render)
        if self._legend.visible != shown:
            self._legend.visible = shown
        shares = (images["confidence"][..., 0] / usual_confidence).numpy(force=True)
        colours = torch.from_numpy(confidence_colours(shares) / np.float32(255)).to(images["rgb"])
        return images | {"confidence": colours * images["accumulation"]}


def retire_viewer(server: Any) -> None:
    """Ends the training view on a server, if it has one, so that the page can show something else."""
    if hooks := _open.pop(server, None):
        hooks.panel.close()
        hooks.viewer.ready = False
        for machine in list(hooks.viewer.render_statemachines.values()):
            machine.running = False
            machine.join()
            machine.client.scene.reset()


def _server(host: str, port: int) -> Any:
    return shared_server() or open_server(host, port)


def _fill_export_tab(server: Any, controls: Any, config: Path, model: Any) -> None:
    if not (hooks := getattr(model, "viewer_hooks", None)):
        return populate_export_tab(server, controls, config, model)
    from confmesh_ns.studio.panel import MeshPanel

    hooks.panel = MeshPanel(server, controls, config)
    with server.gui.add_folder("Splat"):
        return populate_splat_tab(server, controls, config, True)
