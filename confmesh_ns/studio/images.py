"""A rendering as the [H, W, channels] images that the viewer and ns-render offer."""

import torch
from torch import Tensor

from confmesh_ns.camera import Camera
from confmesh_ns.losses.surface import unit
from confmesh_ns.losses.variance import colour_variance, normal_variance
from confmesh_ns.render import Rendering


def display_images(rendering: Rendering, camera: Camera, background: Tensor) -> dict[str, Tensor]:
    geometry, colour = rendering.geometry, rendering.over(background)
    assert geometry is not None
    to_world = torch.from_numpy(camera.rotation.T).to(colour)
    images = {
        "rgb": colour.clamp(0, 1),
        "depth": geometry.depth.where(geometry.depth > 0, geometry.depth.max().clamp(min=1)),
        "normal": (torch.tensordot(to_world, unit(geometry.normal), dims=1) / 2 + 0.5).clamp(0, 1),
        "confidence": rendering.mean_confidence(),
        # A new view has no photo, so this is the variance about the render itself.
        "colour_variance": colour_variance(rendering, geometry, background, colour).clamp(min=0),
        "normal_variance": normal_variance(rendering, geometry).clamp(min=0),
        "accumulation": 1 - rendering.transmittance,
        "background": background.expand_as(colour),
    }
    return {name: image.permute(1, 2, 0).contiguous() for name, image in images.items()}
