"""Checks a run's settings, and fills in those that follow the device and the capture."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from confmesh_ns.capture.input import PosedInput, find_input
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.planning.limits import MAX_GAUSSIANS, require_at_most, require_memory, training_memory
from confmesh_ns.planning.sizing import gaussian_budget, image_size, step_count
from confmesh_ns.posing.pose import pose
from confmesh_ns.scene.camera import usual_size
from confmesh_ns.settings import TrainingSettings
from confmesh_ns.studio.checkpoints import checkpoint_to_resume, read_checkpoint
from confmesh_ns.studio.dataparser import ConfmeshDataParser
from confmesh_ns.studio.stored import stored_input, stored_report
from confmesh_ns.system.errors import InputError, refuse_any
from confmesh_ns.system.files import real_path
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import current_report

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshTrainerConfig


def prepare_ns_train(config: ConfmeshTrainerConfig) -> None:
    """The stages before training, for a config that came from ns-train's flags: find the input, pose and plan."""
    _check(config)
    if (data := config.pipeline.datamanager.data) is None:
        raise InputError("no photos: pass their folder, or a video, with --data.")
    found = find_input(data)
    config.output_dir, config.experiment_name = real_path(config.output_dir), config.experiment_name or found.name
    resuming = checkpoint_to_resume(config)
    if resuming and (earlier := resuming.parent.parent / "config.yml").is_file():
        current_report().include(stored_report(earlier.parent))
        posed = stored_input(earlier.parent, found.path, config.read(earlier).pipeline.datamanager.dataparser.poses)
    else:
        cache, parser = config.output_dir / config.experiment_name / "poses", config.pipeline.datamanager.dataparser
        posed = pose(
            found,
            cache,
            check=parser.check_poses,
            refine=parser.refine_poses,
            control=not config.pipeline.model.seeds.splat,
        )
        posed = replace(posed, frame=read_checkpoint(resuming).extras().survey.frame) if resuming else posed
    plan_run(config, posed)


def _check(config: ConfmeshTrainerConfig) -> None:
    """Whatever can be refused before the poses are found, which may take long."""
    model, size = config.pipeline.model, config.pipeline.datamanager.dataparser.max_image_size
    TrainingSettings(
        max_num_iterations=config.max_num_iterations, max_image_size=size, budget=model.density.budget
    ).check()
    alpha, angle = model.least_alpha, model.seeds.widest_angle
    megapixels, flag = model.mesh.refine_megapixels, "--pipeline.model."
    refuse_any(
        {
            f"--detail must be from 0 to 100, not {config.detail}": not 0 <= config.detail <= 100,
            f"{flag}least-alpha must be from 1/255 to 0.1, not {alpha}": not 1 / 255 - 1e-4 <= alpha <= 0.1,
            f"{flag}seeds.widest-angle must be at least 20, not {angle}": not angle >= 20,
            f"{flag}mesh.refine-megapixels must be from 0 to 10,000, not {megapixels}": not 0 <= megapixels <= 10_000,
        }
    )
    choose_device(config.machine.device_type)
    checkpoint_to_resume(config)


def plan_run(config: ConfmeshTrainerConfig, posed: PosedInput) -> None:
    """Points `config` at the input, and sets its device, image size, steps and budget where it leaves them open."""
    data, model = config.pipeline.datamanager, config.pipeline.model
    config.data = data.data = data.dataparser.data = posed.path
    data.dataparser.poses, data.dataparser.posed = posed.poses, posed
    require_at_most(model.density.budget or 0, MAX_GAUSSIANS, "the budget of Gaussians")
    if resuming := checkpoint_to_resume(config):
        _keep_earlier_plan(config, resuming.parent.parent / "config.yml")
        harmonics = read_checkpoint(resuming).gaussians().features_rest.shape[1] + 1
        if (degree := math.isqrt(harmonics) - 1) != model.sh_degree:
            say(f"Keeping the checkpoint's sh-degree of {degree}.")
            model.sh_degree = cast(Any, degree)
    elif any(config.get_checkpoint_dir().glob("*.ckpt")):
        raise InputError(f"{config.get_base_dir()} holds a trained run. Resume it with --load-dir, or use a new name.")

    device = choose_device(config.machine.device_type)
    config.machine.device_type = "cuda" if device.type == "cuda" else "cpu"
    originals = [shot.camera for shot in posed.capture.shots]
    if data.dataparser.max_image_size is None:
        data.dataparser.max_image_size = image_size(device, originals, config.detail)
    cameras = [shot.camera for shot in ConfmeshDataParser(data.dataparser).shots("train")]
    model.steps = config.max_num_iterations = config.max_num_iterations or step_count(device, cameras, config.passes)
    usual = gaussian_budget(device, cameras, posed.frame.from_input(posed.capture.points), model.density.rule)
    if model.seeds.splat and not model.density.budget:
        from confmesh_ns.capture.splats import count_splats

        usual = max(usual, count_splats(model.seeds.splat))
    budget = model.density.budget = model.density.budget or usual
    require_memory(
        training_memory(device, cameras, budget),
        f"training on {len(cameras):,} photos with {budget:,} Gaussians",
        "Lower max-image-size or the budget, or use `confmesh reconstruct --blocks auto`.",
    )
    say(
        f"{len(cameras)} photos of {usual_size(originals)}, trained at {usual_size(cameras)} for {model.steps:,} steps "
        f"with up to {budget:,} Gaussians, on {config.machine.device_type}."
    )
    config.planned = True


def _keep_earlier_plan(config: ConfmeshTrainerConfig, earlier_config: Path) -> None:
    """A resumed run goes on with the size, length and budget that it began with, whatever the defaults now are."""
    if earlier_config.is_file():
        earlier, parser = config.read(earlier_config), config.pipeline.datamanager.dataparser
        density = config.pipeline.model.density
        parser.max_image_size = parser.max_image_size or earlier.pipeline.datamanager.dataparser.max_image_size
        config.max_num_iterations = config.max_num_iterations or earlier.max_num_iterations
        density.budget = density.budget or earlier.pipeline.model.density.budget
