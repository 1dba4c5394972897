"""Finding, writing and reading checkpoints. This is the one place that knows their layout, which is nerfstudio's."""

import io
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch
from nerfstudio.engine.trainer import TrainerConfig
from torch import Tensor

from confmesh_ns.capture.survey import Survey
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.scene.gaussians import TRAINED, Gaussians
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import whole_or_nothing

FORMAT_VERSION = 1

# torch names each entry after the attributes that lead to it from nerfstudio's pipeline.
_MODEL, _GAUSSIANS, _OBJECTIVE, _EXTRAS = "_model.", "gauss_params.", "objective.", "_extra_state"


class Extras(NamedTuple):
    """What the model saves besides its parameters, so that exporting needs neither the photos nor a pipeline."""

    survey: Survey
    strategy: dict[str, Tensor]
    """The state of density control."""
    filter_sizes: Tensor
    masks: list[Mask | None]

    def to_state(self) -> dict[str, Any]:
        masks = [mask and mask.packed for mask in self.masks]
        return self._asdict() | {"survey": self.survey.to_state(), "masks": masks}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Extras":
        masks = [None if packed is None else Mask(packed) for packed in state.get("masks", ())]
        return Extras(Survey.from_state(state["survey"]), state["strategy"], state["filter_sizes"], masks)


class Checkpoint(NamedTuple):
    """The state dicts of nerfstudio's pipeline and of the optimisers, after one step."""

    step: int
    """The last one that was done."""
    pipeline: dict[str, Any]
    optimizers: dict[str, Any]

    def copied(self) -> "Checkpoint":
        """A copy in main memory, which further training leaves alone."""
        return Checkpoint(*map(_copied, self))

    def extras(self) -> Extras:
        return Extras.from_state(self.pipeline[_MODEL + _EXTRAS])

    def gaussians(self) -> Gaussians:
        return Gaussians(**_below(self.pipeline, _MODEL + _GAUSSIANS), filter_sizes=self.extras().filter_sizes)

    def objective_state(self) -> dict[str, Any]:
        return _below(self.pipeline, _MODEL + _OBJECTIVE)


def _copied(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _copied(value) for name, value in state.items()}
    return state.to("cpu", copy=True) if isinstance(state, Tensor) else state


def gaussian_count(model_state: dict[str, Any]) -> int:
    return len(model_state[_GAUSSIANS + TRAINED[0]])


def _below(state: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:09d}.ckpt"


def checkpoints_in(folder: Path) -> list[Path]:
    """The folder's checkpoints, from the earliest to the latest. Other files are ignored."""
    return sorted(folder.glob(f"step-{9 * '[0-9]'}.ckpt"))


def find_checkpoint(folder: Path, step: int | None = None) -> Path:
    """The checkpoint of `step` in the folder, or by default the latest."""
    found = [path for path in checkpoints_in(folder) if step is None or path == checkpoint_path(folder, step)]
    if not found:
        raise InputError(f"no checkpoint{'' if step is None else f' of step {step}'} in {folder}.")
    return found[-1]


def checkpoint_to_resume(config: TrainerConfig) -> Path | None:
    """The checkpoint that --load-dir or --load-checkpoint names, or None for a new run."""
    if config.load_dir is not None:
        return find_checkpoint(config.load_dir, config.load_step)
    if config.load_checkpoint is not None and not config.load_checkpoint.is_file():
        raise InputError(f"{config.load_checkpoint} does not exist.")
    return config.load_checkpoint


def write_checkpoint(folder: Path, saved: Checkpoint, *, keep_older: bool) -> None:
    """The file is written beside the folder and moved in, because nerfstudio's loader trips on a partial one."""
    path = checkpoint_path(folder, saved.step)
    if not all(values.isfinite().all() for values in saved.pipeline.values() if isinstance(values, Tensor)):
        raise InputError(f"the model holds values that are not finite, so it was not saved. {folder} is unchanged.")
    # By way of memory, because torch would hide that the disk is full.
    torch.save(saved._asdict() | {"format_version": FORMAT_VERSION}, content := io.BytesIO())
    with whole_or_nothing(path, staging=folder.parent) as partial:
        partial.write_bytes(content.getbuffer())
    if not keep_older:
        for other in set(checkpoints_in(folder)) - {path}:
            other.unlink()


def read_checkpoint(path: Path) -> Checkpoint:
    """Loads a checkpoint onto the CPU. Raises an InputError if it is damaged, foreign or too new."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
    if "format_version" not in state:
        raise InputError(f"{path} was not trained by confmesh.")
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {state['format_version']}, which needs a newer confmesh.")
    return Checkpoint(*(state[name] for name in Checkpoint._fields))
