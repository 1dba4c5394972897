"""Opening a saved run for export, with no pipeline and wherever the run now is."""

from pathlib import Path

import torch

from confmesh_ns.capture.input import PosedInput
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.losses import Objective
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.planning.limits import free_bytes, meshing_memory
from confmesh_ns.scene.originals import Originals
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.dataparser import ConfmeshDataParser
from confmesh_ns.studio.stored import stored_input, stored_report
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import real_path
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import warn


def open_run(config_path: Path, data: Path | None = None) -> TrainedScene:
    """`data` is where the photos are, if they have moved."""
    config = ConfmeshTrainerConfig.read(config_path)
    saved = read_checkpoint(find_checkpoint(config_path.parent / config.relative_model_dir))
    gaussians, (survey, _, _, masks) = saved.gaussians(), saved.extras()
    with torch.random.fork_rng([]):  # Its first weights are random, and the caller's numbers should not be used up.
        objective = Objective(config.pipeline.model.losses, len(survey.cameras), survey.photo_numbers)
    objective.load_state_dict(saved.objective_state())

    parser = config.pipeline.datamanager.dataparser
    parser.data = real_path(data) if data else parser.data

    def posed() -> PosedInput:
        return stored_input(config_path.parent, parser.data, parser.poses, survey.frame)

    def originals() -> Originals | None:
        try:
            parser.posed = posed()
            return ConfmeshDataParser(parser).originals(survey.cameras)
        except InputError as error:
            if data:
                raise
            warn(
                f"the mesh will have less detail, being from the Gaussians alone: {error} Pass the photos with --data."
            )
            return None

    device, meshing, report = choose_device(), config.pipeline.model.mesh, stored_report(config_path.parent)
    if device.type == "cuda" and meshing_memory(device, survey.cameras, len(gaussians.means))[device] > free_bytes(
        device
    ):
        say("The views' depth maps would not fit on the GPU, so the CPU does the meshing.")
        device = torch.device("cpu")
    return TrainedScene(
        gaussians.to(device), survey, masks, objective.to(device), meshing, originals, report, lambda: posed().capture
    )
