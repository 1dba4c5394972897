"""Losses that users write in plain torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from torch import Tensor

from confmesh_ns.renderer import Rendering
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.system.errors import InputError


@dataclass(frozen=True)
class TrainingStep:
    """What a loss may look at. Gradients flow through `gaussians` and `rendering`. All is in the trained frame."""

    gaussians: Gaussians
    rendering: Rendering
    """From `camera`, with depth and normals."""
    camera: Camera
    """The photo's, at this step's size. Early steps are at half the training size."""
    photo: Tensor
    """[3, H, W] in 0..1."""
    valid: Tensor
    """[H, W]: 1, or 0 where the photo is masked."""
    index: int
    """The photo's place among the run's cameras."""
    progress: float
    """The share of the run that is done, from 0 to 1."""


CustomLoss = Callable[[TrainingStep], Tensor]


def custom_terms(losses: Mapping[str, CustomLoss], step: TrainingStep) -> dict[str, Tensor]:
    """Each loss's value by name. One that could not train anything is an InputError."""
    terms = {name: loss(step) for name, loss in losses.items()}
    for name, value in terms.items():
        if not isinstance(value, Tensor) or value.ndim:
            raise InputError(f"the loss {name} must return a scalar tensor. Take its mean.")
        if not value.requires_grad and value != 0:
            raise InputError(f"the loss {name} has no gradient: it must depend on the rendering or the Gaussians.")
        if not value.isfinite():
            raise InputError(f"the loss {name} is {float(value.detach())} on photo {step.index}. It must be finite.")
    return terms
