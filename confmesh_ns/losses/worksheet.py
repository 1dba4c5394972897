"""What the loss kernels read, and where they add up their gradients.

Each loss finds its gradient in the same pass as its value. Autograd would take ten times as long over the same maths.
A loss in plain torch may use the sheet's images as it would any tensor, and autograd finds its gradient.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Worksheet(NamedTuple):
    """The inputs of the fused losses and their gradients. Images are [channels, pixels]."""

    image: Tensor
    gain: Tensor
    background: Tensor
    photo: Tensor
    weights: Tensor
    """[pixels]: each one's share in a mean over the image, or 0 where the photo says nothing."""
    d_image: Tensor
    d_gain: Tensor
    d_background: Tensor
    width: int

    @staticmethod
    def start(image: Tensor, gain: Tensor, background: Tensor, photo: Tensor, valid: Tensor) -> "Worksheet":
        """Takes a rendering's [C, H, W] image, the [3, H, W] gain, sky and photo, and [H, W] validity of 0 or 1."""
        inputs = [values.flatten(1).contiguous() for values in (image, gain, background, photo)]
        gradients = [torch.zeros_like(values) for values in inputs[:3]]
        return Worksheet._make([*inputs, valid.flatten() / valid.numel(), *gradients, valid.shape[1]])

    @property
    def pixels(self) -> int:
        return len(self.weights)

    def differentiable(self, loss: Tensor, image: Tensor, gain: Tensor, background: Tensor) -> Tensor:
        """A copy of `loss` whose backward pass also sends the sheet's gradients to the tensors it was started from."""
        return _KnownGradients.apply(loss, (self.d_image, self.d_gain, self.d_background), image, gain, background)


class _KnownGradients(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: tuple[Tensor, ...], *inputs: Tensor) -> Tensor:
        ctx.gradients = [gradient.view_as(values) for gradient, values in zip(gradients, inputs)]
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        # In place, and so only once: a second backward pass finds no gradients and fails.
        gradients, ctx.gradients = ctx.gradients, None
        return d_loss, None, *(gradient.mul_(d_loss) for gradient in gradients)
