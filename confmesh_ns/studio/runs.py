"""Opening a saved run for export, with no pipeline and wherever the run now is."""

from pathlib import Path
from typing import Any

import yaml

from confmesh_ns.devices import choose_device
from confmesh_ns.errors import InputError
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.gaussians import TRAINED, Gaussians
from confmesh_ns.losses import Objective
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.originals import Originals
from confmesh_ns.progress import say
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.dataparser import ConfmeshDataParser
from confmesh_ns.survey import Survey


def open_run(config_path: Path, data: Path | None = None) -> TrainedScene:
    """`data` is where the photos are, if they have moved."""
    config = read_config(config_path)
    state = read_checkpoint(find_checkpoint(config_path.parent / config.relative_model_dir))["pipeline"]
    gaussians, survey = saved_scene(state)
    objective, prefix = Objective(config.pipeline.model.losses, len(survey.cameras)), "_model.objective."
    objective.load_state_dict({name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)})
    masks = [None if packed is None else Mask(packed) for packed in state["_model._extra_state"].get("masks", ())]

    def originals() -> Originals | None:
        parser = config.pipeline.datamanager.dataparser
        parser.data = data.resolve() if data else parser.data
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


def saved_scene(pipeline_state: dict[str, Any]) -> tuple[Gaussians, Survey]:
    """Reads what the model put in a checkpoint, without building one."""
    extra = pipeline_state["_model._extra_state"]
    trained = {name: pipeline_state[f"_model.gauss_params.{name}"] for name in TRAINED}
    return Gaussians(**trained, filter_sizes=extra["filter_sizes"]), Survey.from_state(extra["survey"])


def read_config(path: Path) -> ConfmeshTrainerConfig:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Pass the config.yml that ns-train printed.")
    try:
        config = yaml.load(path.read_bytes(), Loader=yaml.Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    if not isinstance(config, ConfmeshTrainerConfig):
        raise InputError(f"{path} is not the config of a confmesh run.")
    return config
