"""Checks a run's input, and fills in the settings that follow the device and the capture."""

from confmesh_ns.devices import choose_device
from confmesh_ns.errors import InputError
from confmesh_ns.progress import say
from confmesh_ns.sizing import gaussian_budget, image_size, step_count
from confmesh_ns.studio.checkpoints import checkpoint_to_resume
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.dataparser import ConfmeshDataParser


def plan_run(config: ConfmeshTrainerConfig) -> None:
    data, model = config.pipeline.datamanager, config.pipeline.model
    if data.data is None:
        raise InputError("no photos: pass their folder with --data.")
    if config.machine.num_devices != 1:
        raise InputError("--machine.num-devices must be 1: each device would train a different model.")
    resuming = checkpoint_to_resume(config) is not None

    # Later commands may start in another folder. The name comes first, as a link may lead to a folder of another.
    data.data = data.data.absolute()
    config.set_experiment_name()
    config.data = data.data = data.dataparser.data = data.data.resolve()
    config.output_dir = config.output_dir.resolve()
    if not resuming and any(config.get_checkpoint_dir().glob("*.ckpt")):
        raise InputError(f"{config.get_base_dir()} holds a trained run. Resume it with --load-dir, or use a new name.")

    parser = ConfmeshDataParser(data.dataparser)
    device = choose_device(config.machine.device_type)
    config.machine.device_type = "cuda" if device.type == "cuda" else "cpu"
    if data.dataparser.max_image_size is None:
        data.dataparser.max_image_size = image_size(device)
    cameras = [shot.camera for shot in parser.shots("train")]
    pixels = sum(camera.width * camera.height for camera in cameras) / len(cameras)
    if config.max_num_iterations is None:
        config.max_num_iterations = step_count(device, cameras)
    if model.density.budget is None:
        model.density.budget = gaussian_budget(device, cameras, model.density.rule)
    for name, value in (("--max-num-iterations", config.max_num_iterations), ("the budget", model.density.budget)):
        if value < 1:
            raise InputError(f"{name} must be at least 1, not {value}.")
    model.steps = config.max_num_iterations
    say(
        f"{len(cameras)} photos of {pixels / 1e6:.2f} megapixels, {model.steps:,} steps and up to "
        f"{model.density.budget:,} Gaussians, on {config.machine.device_type}."
    )
