"""Finding, writing and reading checkpoints, which are in nerfstudio's layout."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from nerfstudio.engine.trainer import TrainerConfig

from confmesh_ns.errors import InputError
from confmesh_ns.files import whole_or_nothing

FORMAT_VERSION = 1


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:09d}.ckpt"


def checkpoints_in(folder: Path) -> list[Path]:
    """From the earliest to the latest. Other files in the folder are ignored."""
    return sorted(folder.glob(f"step-{9 * '[0-9]'}.ckpt"))


def find_checkpoint(folder: Path, step: int | None = None) -> Path:
    """That step's, or the latest."""
    found = [path for path in checkpoints_in(folder) if step is None or path == checkpoint_path(folder, step)]
    if not found:
        raise InputError(f"no checkpoint{'' if step is None else f' of step {step}'} in {folder}.")
    return found[-1]


def checkpoint_to_resume(config: TrainerConfig) -> Path | None:
    if config.load_dir is not None:
        return find_checkpoint(config.load_dir, config.load_step)
    if config.load_checkpoint is not None and not config.load_checkpoint.is_file():
        raise InputError(f"{config.load_checkpoint} does not exist.")
    return config.load_checkpoint


def write_checkpoint(folder: Path, state: dict[str, Any], *, keep_older: bool) -> None:
    """It is written beside the folder and moved in, because nerfstudio's loader trips on any partial file there."""
    path = checkpoint_path(folder, state["step"])
    if not all(values.isfinite().all() for values in state["pipeline"].values() if isinstance(values, torch.Tensor)):
        raise InputError(f"the model holds values that are not finite, so it was not saved. {folder} is unchanged.")
    torch.save(state | {"format_version": FORMAT_VERSION}, content := io.BytesIO())  # torch would hide a full disk.
    with whole_or_nothing(path, staging=folder.parent) as partial:
        partial.write_bytes(content.getbuffer())
    if not keep_older:
        for other in set(checkpoints_in(folder)) - {path}:
            other.unlink()


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
    if "format_version" not in state:
        raise InputError(f"{path} was not trained by confmesh.")
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {state['format_version']}, which needs a newer confmesh.")
    return state
