"""Checks a run's input, and fills in the settings that follow the device and the capture."""

from pathlib import Path

from confmesh_ns.camera import usual_size
from confmesh_ns.capture import has_poses
from confmesh_ns.devices import choose_device
from confmesh_ns.errors import InputError
from confmesh_ns.limits import MAX_GAUSSIANS, require_at_most, require_memory, training_bytes
from confmesh_ns.progress import say
from confmesh_ns.sizing import gaussian_budget, image_size, step_count
from confmesh_ns.studio.checkpoints import checkpoint_to_resume
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.dataparser import ConfmeshDataParser
from confmesh_ns.studio.runs import read_config


def locate_data(config: ConfmeshTrainerConfig) -> ConfmeshDataParser:
    """Names the run, makes its paths absolute, and finds the poses if the photos have none."""
    data = config.pipeline.datamanager
    if data.data is None:
        raise InputError("no photos: pass their folder, or a video, with --data.")
    choose_device(config.machine.device_type)
    # Later commands may start in another folder. The name comes first, as a link may lead to a folder of another.
    data.data = data.data.absolute()
    posed = has_poses(data.data)
    if not posed and data.data.is_file():
        config.experiment_name = config.experiment_name or data.data.stem
    config.set_experiment_name()
    config.data = data.data = data.dataparser.data = data.data.resolve()
    config.output_dir = config.output_dir.resolve()
    if not posed and data.dataparser.poses is None:
        from confmesh_ns.posing import find_poses

        data.dataparser.poses = find_poses(data.data, config.output_dir / str(config.experiment_name) / "poses")
    return ConfmeshDataParser(data.dataparser)


def plan_run(config: ConfmeshTrainerConfig) -> None:
    data, model = config.pipeline.datamanager, config.pipeline.model
    if config.machine.num_devices != 1:
        raise InputError(
            "--machine.num-devices must be 1: each device would train a different model. "
            "To use several, run `confmesh reconstruct --blocks N`."
        )
    for name, value in (("--max-num-iterations", config.max_num_iterations), ("the budget", model.density.budget)):
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}.")
    require_at_most(model.density.budget or 0, MAX_GAUSSIANS, "the budget of Gaussians")
    if not 1 / 255 - 1e-4 <= model.least_alpha <= 0.1:
        raise InputError(f"--pipeline.model.least-alpha must be from 1/255 to 0.1, not {model.least_alpha}.")
    if not model.seeds.widest_angle >= 20:
        raise InputError(f"--pipeline.model.seeds.widest-angle must be at least 20, not {model.seeds.widest_angle}.")
    if not 0 <= config.detail <= 100:
        raise InputError(f"--detail must be from 0 to 100, not {config.detail}.")
    if not 0 <= model.mesh.refine_megapixels <= 10_000:
        raise InputError(
            f"--pipeline.model.mesh.refine-megapixels must be from 0 to 10,000, not {model.mesh.refine_megapixels}."
        )
    if resuming := checkpoint_to_resume(config):
        _keep_earlier_plan(config, resuming.parent.parent / "config.yml")
    parser = locate_data(config)
    if not resuming and any(config.get_checkpoint_dir().glob("*.ckpt")):
        raise InputError(f"{config.get_base_dir()} holds a trained run. Resume it with --load-dir, or use a new name.")

    device = choose_device(config.machine.device_type)
    config.machine.device_type = "cuda" if device.type == "cuda" else "cpu"
    posed = [shot.camera for shot in parser.capture.shots]
    if data.dataparser.max_image_size is None:
        data.dataparser.max_image_size = image_size(device, posed, config.detail)
    cameras = [shot.camera for shot in parser.shots("train")]
    model.steps = config.max_num_iterations = config.max_num_iterations or step_count(device, cameras, config.passes)
    usual = gaussian_budget(device, cameras, model.density.rule)
    if model.seeds.splat and not model.density.budget:
        from confmesh_ns.capture.splats import count_splats

        usual = max(usual, count_splats(model.seeds.splat))
    budget = model.density.budget = model.density.budget or usual
    require_memory(
        training_bytes(cameras, budget),
        f"training on {len(cameras):,} photos with {budget:,} Gaussians",
        "Lower max-image-size or the budget, or use `confmesh reconstruct --blocks auto`.",
        device,
    )
    say(
        f"{len(cameras)} photos of {usual_size(posed)}, trained at {usual_size(cameras)} for {model.steps:,} steps "
        f"with up to {budget:,} Gaussians, on {config.machine.device_type}."
    )


def _keep_earlier_plan(config: ConfmeshTrainerConfig, earlier_config: Path) -> None:
    """A resumed run goes on with the size, length and budget that it began with, whatever the defaults now are."""
    if earlier_config.is_file():
        earlier, parser = read_config(earlier_config), config.pipeline.datamanager.dataparser
        density = config.pipeline.model.density
        parser.max_image_size = parser.max_image_size or earlier.pipeline.datamanager.dataparser.max_image_size
        config.max_num_iterations = config.max_num_iterations or earlier.max_num_iterations
        density.budget = density.budget or earlier.pipeline.model.density.budget
