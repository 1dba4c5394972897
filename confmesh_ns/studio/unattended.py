"""Training from Python and our own commands: as ns-train does it, but going on from wherever it last stopped."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from nerfstudio.engine.callbacks import TrainingCallback, TrainingCallbackLocation
from nerfstudio.utils.rich_utils import CONSOLE

from confmesh_ns.method_configs import PRESETS
from confmesh_ns.studio.checkpoints import checkpoint_path, checkpoints_in
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.job import Job
from confmesh_ns.studio.plan import plan_run
from confmesh_ns.system.errors import TrainingStopped
from confmesh_ns.system.files import only_one_at_work
from confmesh_ns.system.progress import progress_bar, say

_SPLAT_PASSES = 8
"""For Gaussians that are already trained. More take longer, and pull them closer to the surface."""


def preset_detail(preset: str) -> float:
    """The factor on the training pixels that a preset asks for."""
    return PRESETS[preset].config.detail


def plan(job: Job) -> ConfmeshTrainerConfig:
    """The job as a complete nerfstudio config, with the size, steps and budget chosen. Nothing is written.

    A run that has begun keeps its own config, whatever the presets or the device now are.
    """
    config: Any = copy.deepcopy(PRESETS[job.training.preset].config)
    place = job.folder.parent, job.folder.name, job.name or job.fingerprint()
    config.output_dir, config.experiment_name, config.timestamp = place
    if checkpoints_in(config.get_checkpoint_dir()):
        config = ConfmeshTrainerConfig.read(config.get_base_dir() / "config.yml")
        config.output_dir, config.experiment_name, config.timestamp = place
        config.stored, config.machine.device_type = True, "auto"
    else:
        _set_choices(config, job)
    config.vis, config.logging.local_writer.enable = "viewer" if job.viewer else "none", False
    _resume_if_begun(config)
    plan_run(config, job.posed)
    return config


def _set_choices(config: ConfmeshTrainerConfig, job: Job) -> None:
    config.max_num_iterations = job.training.max_num_iterations or config.max_num_iterations
    config.machine.seed = job.training.seed
    parser = config.pipeline.datamanager.dataparser
    parser.check_poses, parser.refine_poses = job.training.check_poses, job.training.refine_poses
    parser.max_image_size = job.training.max_image_size
    model = config.pipeline.model
    model.density.budget, model.density.region, model.custom_losses = job.training.budget, job.region, job.losses
    if job.splat:
        config.passes, model.sh_degree_every = min(config.passes, _SPLAT_PASSES), 0
        model.seeds.splat, model.seeds.splat_transform = job.splat, job.splat_transform


def train(config: ConfmeshTrainerConfig, watcher: Callable[[float], None] | None = None) -> Path:
    """Does what is left of a planned run, and returns its folder. `watcher` is told what share is done."""
    folder, steps = config.get_base_dir(), config.pipeline.model.steps
    with only_one_at_work(folder), ExitStack() as stack:
        if checkpoint_path(config.get_checkpoint_dir(), steps - 1).exists():
            say(f"Using the trained run in {folder}")
            return folder
        _resume_if_begun(config)
        # The caller's console and random numbers are left as they were.
        stack.callback(setattr, CONSOLE, "quiet", CONSOLE.quiet)
        stack.enter_context(torch.random.fork_rng([] if config.machine.device_type == "cpu" else None))
        CONSOLE.quiet = True
        trainer = config.setup()
        trainer.gives_hints = False
        trainer.setup()
        report = watcher or stack.enter_context(progress_bar("Training", 1))
        after_step = [TrainingCallbackLocation.AFTER_TRAIN_ITERATION]
        trainer.callbacks.append(TrainingCallback(after_step, lambda step: report((step + 1) / steps)))
        try:
            trainer.train()
        except TrainingStopped:
            raise KeyboardInterrupt from None
    return folder


def _resume_if_begun(config: ConfmeshTrainerConfig) -> None:
    folder = config.get_checkpoint_dir()
    config.load_dir = folder if checkpoints_in(folder) else None
