"""A rendering as the [H, W, channels] images that the viewer and ns-render offer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.losses.variance import variance_images
from confmesh_ns.renderer import Rendering
from confmesh_ns.scene.camera import Camera

_FAR = 1000.0
"""The depth of a view with nothing in it, which the viewer then draws behind all else."""


def display_images(rendering: Rendering, camera: Camera, background: Tensor) -> dict[str, Tensor]:
    """The float32 images by name, for a rendering from `camera` over a [3, H, W] background."""
    depth, colour = rendering.depth, rendering.over(background)
    background = background.expand_as(colour).contiguous()
    # A new view has no photo, so the colour's variance is taken about the render itself.
    colour_variance, normal_variance = variance_images(rendering, background, colour).clamp(min=0).split(1)
    to_world = torch.from_numpy(camera.rotation.T).to(colour)
    images = {
        "rgb": colour.clamp(0, 1),
        "depth": depth.where(depth > 0, depth.max() if depth.any() else _FAR),
        "normal": (torch.tensordot(to_world, F.normalize(rendering.normal, dim=0), dims=1) / 2 + 0.5).clamp(0, 1),
        "confidence": rendering.mean_confidence(),
        "colour_variance": colour_variance,
        "normal_variance": normal_variance,
        "accumulation": 1 - rendering.transmittance,
        "background": background,
    }
    return {name: image.permute(1, 2, 0).contiguous() for name, image in images.items()}
