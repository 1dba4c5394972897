"""The colours of points on the surface: fine detail from the best photos, and broad colour from all."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.losses import Objective
from confmesh_ns.meshing.extract import Mesher
from confmesh_ns.meshing.paint import Painter
from confmesh_ns.renderer import render
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.originals import Originals
from confmesh_ns.scene.photo import Photo
from confmesh_ns.system.progress import with_progress

_DISAGREEMENT = 0.12
"""A photo counts little where it is this far from the Gaussians' colour, as it is on a passer-by. Less keeps more out,
and also more of the detail that the Gaussians lack."""
_FEATHER = 0.1
"""A photo fades out over this share of its size at each border. More hides seams better, and uses less of a sharp
photo."""
_BROAD = 24
"""Colour that changes over more than this many training pixels is the Gaussians', which all the photos have shaped.
Fewer evens out more of the photos' differences, and takes in more of the Gaussians' faults."""


@torch.no_grad()
def surface_colours(
    mesher: Mesher,
    objective: Objective,
    originals: Originals | None,
    points: np.ndarray,
    normals: np.ndarray,
    shrink: float,
) -> np.ndarray:
    """[n, 3] uint8 colours for [n, 3] points and their unit normals.

    They come from the original photos, with their size divided by `shrink`, or from the Gaussians if there are none.
    """
    device, count = mesher.gaussians.means.device, len(mesher.cameras)
    where, facing = (torch.as_tensor(values).to(device, torch.float32) for values in (points, normals))
    painter = Painter(mesher.field, where, facing, channels=3)
    # Out of their order, a good view of each point comes early, and the painter passes over most of the rest.
    order = np.random.default_rng(0).permutation(count).tolist()
    photos = (
        originals.each({k: originals.cameras[k].shrunk(shrink) for k in order}, lambda photo: photo.to(device))
        if originals
        else ((k, None) for k in order)
    )
    for k, photo in with_progress(photos, "Colouring from photos", count):
        camera = mesher.cameras[k]
        rendering = render(mesher.in_view[k], camera, geometry=False)
        background = objective.background(camera, device)
        drawn, weights = rendering.over(background), _feathering(camera, device)
        if photo is None:
            painter.add(k, 255 * drawn, weights)
        else:
            factors, trust = _evening(photo, camera, drawn, objective.gain(rendering, background, k))
            painter.add(k, factors, weights * trust, photo.pixels)
    return painter.means().clamp_(0, 255).round_().byte().numpy(force=True)


def _feathering(camera: Camera, device: torch.device) -> Tensor:
    x, y = (torch.linspace(0, 1, size, device=device) for size in (camera.width, camera.height))
    return (x.minimum(1 - x) / _FEATHER).clamp(0.01, 1) * (y.minimum(1 - y) / _FEATHER).clamp(0.01, 1)[None, :, None]


def _evening(photo: Photo, camera: Camera, drawn: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """The [3, H, W] factors that give a photo the broad colour of what is `drawn`, and its [1, H, W] trust."""
    colours, valid = photo.image(camera, drawn.device)
    colours = colours / gain
    miss = F.avg_pool2d((colours - drawn).square().mean(dim=0, keepdim=True), 3, 1, 1) / _DISAGREEMENT**2
    trust = valid / (1 + miss**2) ** 2
    wanted, found = (F.avg_pool2d(trust * image, _BROAD, ceil_mode=True) + 0.02 for image in (drawn, colours))
    return F.interpolate((wanted / found)[None], drawn.shape[1:], mode="bilinear")[0] / gain, trust
