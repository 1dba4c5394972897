"""Training from inside our own commands: as ns-train does it, but going on from wherever it last stopped."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from nerfstudio.engine.callbacks import TrainingCallback, TrainingCallbackLocation
from nerfstudio.utils.rich_utils import CONSOLE

from confmesh_ns import method_configs  # type: ignore[attr-defined]
from confmesh_ns.errors import InputError
from confmesh_ns.files import fingerprint, make_folder
from confmesh_ns.progress import progress_bar, say
from confmesh_ns.settings import TrainingSettings
from confmesh_ns.studio.checkpoints import checkpoint_path, checkpoints_in
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.plan import locate_data

_CHECKPOINTS = 8
"""In a run, at least."""
_RECIPE = 2
"""Raised when the presets change, so that a run in the work folder that was trained otherwise is left as it is."""


def configure(data: Path, work_dir: Path, training: TrainingSettings, *, viewer: bool = False) -> ConfmeshTrainerConfig:
    name = "confmesh" if training.preset == "default" else f"confmesh_{training.preset}"
    config: Any = copy.deepcopy(getattr(method_configs, name).config)
    config.output_dir, config.max_num_iterations, config.machine.seed = (
        work_dir,
        training.max_num_iterations,
        training.seed,
    )
    config.pipeline.datamanager.data = data
    config.pipeline.datamanager.dataparser.max_image_size = training.max_image_size
    config.pipeline.model.density.budget = training.budget
    config.vis, config.logging.local_writer.enable = "viewer" if viewer else "none", False
    return config


def name_after_input(config: ConfmeshTrainerConfig, files: list[Path], *settings: object) -> None:
    """The same photos, poses and settings lead to the same run, and any change to a new one."""
    shots = locate_data(config).capture.shots
    files = [*files, *(path for shot in shots for path in (shot.path, shot.mask) if path and path.is_file())]
    poses = [
        (shot.camera.rotation.tolist(), shot.camera.translation.tolist(), shot.lens.params.tolist()) for shot in shots
    ]
    config.timestamp = fingerprint(files, poses, _RECIPE, *settings)


def train_or_resume(config: ConfmeshTrainerConfig, watcher: Callable[[float], None] | None = None) -> Path:
    """Returns the run's config.yml. `watcher` is told what share is done."""
    with only_one_at_work(config.get_base_dir()), ExitStack() as stack:
        stack.callback(setattr, CONSOLE, "quiet", CONSOLE.quiet)
        CONSOLE.quiet = True
        checkpoints = config.get_checkpoint_dir()
        config.load_dir = checkpoints if checkpoints_in(checkpoints) else None
        config.save_config()
        steps = config.pipeline.model.steps
        if checkpoint_path(checkpoints, steps - 1).exists():
            say(f"Using the trained run in {config.get_base_dir()}")
            return config.get_base_dir() / "config.yml"
        config.steps_per_save = min(config.steps_per_save, steps // _CHECKPOINTS + 1)
        torch.manual_seed(config.machine.seed)
        trainer = config.setup()
        trainer.gives_hints = False
        trainer.setup()
        stack.callback(trainer.shutdown)
        if trainer.viewer_state:
            say(trainer.viewer_state.viewer_info[0])
        report = watcher or stack.enter_context(progress_bar("Training", 1))
        after_step = [TrainingCallbackLocation.AFTER_TRAIN_ITERATION]
        trainer.callbacks.append(TrainingCallback(after_step, lambda step: report((step + 1) / steps)))
        trainer.train()
    return config.get_base_dir() / "config.yml"


@contextmanager
def only_one_at_work(folder: Path) -> Iterator[None]:
    make_folder(folder)
    try:
        with FileLock(folder / ".lock", timeout=5):
            yield
    except Timeout as error:
        raise InputError(f"another command is at work in {folder}.") from error
