"""Seeds that are another tool's finished Gaussians."""

from collections.abc import Sequence

import numpy as np
import torch

from confmesh_ns.renderer import render
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.system.errors import InputError

_MIN_CORRELATION = 0.5
"""A splat whose renders match the photos less is refused. More also refuses rough splats that are rightly placed."""


def imported_seeds(gaussians: Gaussians, photos: Sequence[Photo], budget: int) -> Gaussians:
    """The most opaque of the Gaussians, up to the budget. Raises an InputError if they do not look like the photos."""
    correlations = []
    for photo in photos[:: len(photos) // 8 + 1]:
        camera = photo.camera.shrunk(max(photo.camera.width / 100, 1))
        rendering = render(gaussians, camera, geometry=False)
        colours, valid = photo.image(camera, gaussians.means.device)
        covered = (rendering.transmittance[0] < 0.5) & (valid > 0)
        drawn, taken = (image.mean(dim=0)[covered] for image in (rendering.colour, colours))
        if covered.sum() > 20:
            correlations.append(float(torch.cosine_similarity(drawn - drawn.mean(), taken - taken.mean(), dim=0)))
    if np.median(correlations or [0]) < _MIN_CORRELATION:
        raise InputError(
            "the splat does not look like the photos from their poses. If nerfstudio exported it, pass its run's "
            "dataparser_transforms.json with --transform."
        )
    return gaussians.select(gaussians.opacities[:, 0].topk(min(budget, len(gaussians.means))).indices.sort().values)
