"""Seeds that are another tool's finished Gaussians."""

from collections.abc import Sequence

import numpy as np
import torch

from confmesh_ns.errors import InputError
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.photo import Photo
from confmesh_ns.render import render

_MIN_CORRELATION = 0.5


def imported_seeds(gaussians: Gaussians, photos: Sequence[Photo], budget: int) -> Gaussians:
    """The most opaque, up to the budget, once it is clear that they show what the photos do."""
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
