"""Opening a saved run for export, with no pipeline and wherever the run now is."""

from pathlib import Path

import torch

from confmesh_ns.capture.input import PosedInput
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.losses import Objective
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.scene.originals import Originals
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.dataparser import ConfmeshDataParser
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say


def open_run(config_path: Path, data: Path | None = None, posed: PosedInput | None = None) -> TrainedScene:
    """`data` is where the photos are, if they have moved. `posed` spares reading them again."""
    config = ConfmeshTrainerConfig.read(config_path)
    saved = read_checkpoint(find_checkpoint(config_path.parent / config.relative_model_dir))
    gaussians, (survey, _, _, masks) = saved.gaussians(), saved.extras()
    with torch.random.fork_rng([]):  # Its first weights are random, and the caller's numbers should not be used up.
        objective = Objective(config.pipeline.model.losses, len(survey.cameras))
    objective.load_state_dict(saved.objective_state())

    def originals() -> Originals | None:
        parser = config.pipeline.datamanager.dataparser
        parser.data, parser.posed = data.resolve() if data else parser.data, posed
        if (poses := parser.poses) and not poses.exists():  # Perhaps the whole output folder has moved.
            places = (
                base.joinpath(*poses.parts[-2:]) for up in config_path.resolve().parents for base in (up, up / "poses")
            )
            parser.poses = next(filter(Path.is_file, places), poses)
        try:
            return ConfmeshDataParser(parser).originals(survey.cameras)
        except InputError as error:
            if data:
                raise
            say(f"The mesh will have less detail, being from the Gaussians alone: {error} Pass the photos with --data.")
            return None

    device = choose_device()
    return TrainedScene(
        gaussians.to(device), survey, masks, objective.to(device), config.pipeline.model.mesh, originals
    )
