"""Measures `render` against the reference on generated Gaussians."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from confmesh_ns.renderer.rasterize import render
from confmesh_ns.renderer.ray import Pixel
from confmesh_ns.renderer.reference import render_reference
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import TRAINED, Gaussians


def tilted_camera(width: int, height: int, principal_point: tuple[float, float] = (0.5, 0.5)) -> Camera:
    rotation = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
    cx, cy = principal_point[0] * width, principal_point[1] * height
    return Camera(rotation, np.array([0.1, -0.2, 0.3]), 0.9 * width, 0.8 * width, cx, cy, width, height)


def random_gaussians(
    camera: Camera,
    count: int,
    *,
    seed: int = 0,
    depths: tuple[float, float] = (1, 2),
    sizes: tuple[float, float, float] = (0.1, 0.1, 0.1),
    filter_size: float = 0.005,
) -> Gaussians:
    """Gaussians in and around the camera's view, each axis within about a factor of two of `sizes`."""
    rng = np.random.default_rng(seed)
    pixels = rng.uniform(-0.1, 1.1, (count, 2)) * (camera.width, camera.height)
    values = (
        camera.unproject(pixels, rng.uniform(*depths, count)),
        np.log(sizes) + rng.uniform(-0.7, 0.7, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.normal(1, 2.5, (count, 1)),
        rng.normal(size=(count, 3)),
        rng.normal(0, 0.2, (count, 15, 3)),
        rng.normal(0, 0.5, (count, 1)),
        np.full((count, 1), filter_size),
    )
    return Gaussians(*(torch.tensor(array, dtype=torch.float32) for array in values))


def mismatches(gaussians: Gaussians, camera: Camera, *, geometry: bool = True, **options: Any) -> dict[str, float]:
    """The relative errors against the reference that are too large, by name. `options` go to both renderers.

    Each output is compared, and so are the gradients that it alone sends back.
    """
    trained = {name: getattr(gaussians, name).clone().requires_grad_() for name in TRAINED}
    gaussians = gaussians._replace(**trained)
    ours = render(gaussians, camera, geometry=geometry, **options)
    reference = render_reference(gaussians, camera, **options)
    generator, errors = torch.Generator().manual_seed(0), {}
    for output, image, expected in zip(Pixel._fields, ours.image, reference.image):
        errors[output] = _relative_error(image, expected)
        upstream = torch.randn(image.shape, generator=generator).to(image.device)
        *found, probe = _gradients(image, upstream, [*trained.values(), ours.probe])
        *wanted, slides = _gradients(expected, upstream, [*trained.values(), reference.probe])
        errors |= {f"{output} → {name}": _relative_error(a, b) for name, a, b in zip(trained, found, wanted)}
        errors[f"{output} → slide"] = _relative_error(probe[:, 0], slides.sum(0).norm(dim=1))
        errors[f"{output} → absolute slide"] = _relative_error(probe[:, 1], slides.abs().sum((0, 2)))
    # These two are steep: the depth's across a very flat Gaussian, and the extent's at a Splat's outline.
    loose = "depth →", "extent →"
    return {name: error for name, error in errors.items() if not error < (2e-2 if name.startswith(loose) else 1e-3)}


def _gradients(image: Tensor, upstream: Tensor, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    return torch.autograd.grad((image * upstream).sum(), inputs, retain_graph=True, materialize_grads=True)


def _relative_error(found: Tensor, wanted: Tensor) -> float:
    return float((found - wanted).detach().norm() / wanted.detach().norm().clamp(min=1e-6))
