"""A trained run, opened from Python."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from confmesh_ns.capture import Frame
from confmesh_ns.export.run import export
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.meshing import Mesh
from confmesh_ns.pipeline.options import as_settings, for_output
from confmesh_ns.renderer import render
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.settings import ExportSettings
from confmesh_ns.studio.images import display_images
from confmesh_ns.studio.runs import open_run
from confmesh_ns.system.errors import InputError, naming_files
from confmesh_ns.system.files import require_writable
from confmesh_ns.system.report import Report


@naming_files()
def load_run(run: str | Path, data: str | Path | None = None) -> "Run":
    """Opens a run's latest checkpoint, on the GPU if there is one. Open only runs that you trust: YAML can run code.

    Args:
        run: The run's folder or its config.yml, from `reconstruct`, `confmesh reconstruct` or ns-train.
        data: Where the photos are, if they have moved. Only `export` reads them.
    """
    path = Path(run)
    if path.is_dir() and not (path / "config.yml").exists():
        below = next(path.rglob("config.yml"), None)
        raise InputError(f"{path} has no config.yml." + (f" Pass one run, such as {below.parent}" if below else ""))
    return Run(open_run(path / "config.yml" if path.is_dir() else path, Path(data) if data else None))


class Run:
    """Its Gaussians, cameras and depths are in the trained frame. Meshes are in the frame of the input's poses."""

    def __init__(self, scene: TrainedScene) -> None:
        self._scene = scene

    @property
    def gaussians(self) -> Gaussians:
        return self._scene.gaussians

    @property
    def cameras(self) -> list[Camera]:
        """Those of the training photos, at the training size."""
        return self._scene.survey.cameras

    @property
    def frame(self) -> Frame:
        """Takes points and cameras between the input's frame and the trained one."""
        return self._scene.survey.frame

    @property
    def report(self) -> Report:
        """On the input and the training."""
        return self._scene.report

    @torch.no_grad()
    def render(self, camera: Camera) -> dict[str, Tensor]:
        """The viewer's float32 [H, W, channels] images by name, on the run's device.

        `rgb` is in 0..1 and includes the sky. `depth` is z, and is the view's largest where there is no surface.
        `normal` is in the trained frame, mapped to 0..1. `accumulation` is the Gaussians' cover in 0..1. The rest are
        `confidence`, `colour_variance`, `normal_variance` and `background`.
        """
        background = self._scene.objective.background(camera, self.gaussians.means.device)
        return display_images(render(self.gaussians, camera), camera, background)

    @naming_files()
    def export(self, output: str | Path | None = None, **options: Any) -> Mesh:
        """Meshes and refines the run, and writes the mesh to `output` unless that is None.

        `options` are the flags of `ns-export confmesh-mesh` with underscores, such as `target_num_faces=50_000`.
        """
        settings, path = for_output(as_settings(options, ExportSettings)[0], output)
        if path:
            require_writable(path.parent)
        return export(self._scene.as_asked(settings), settings, path)[0]
