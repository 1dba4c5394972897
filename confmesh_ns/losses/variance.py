"""How much the Gaussians on a ray disagree. Results are [1, H, W]."""

from torch import Tensor

from confmesh_ns.render import Geometry, Rendering


def colour_variance(rendering: Rendering, geometry: Geometry, background: Tensor, target: Tensor) -> Tensor:
    """Σ w ‖c − target‖², with the background as the last c. Each Gaussian must match, and not just their blend."""
    clear = rendering.transmittance
    cross_terms = target * ((1 - clear) * target - 2 * rendering.colour) + clear * (background - target) ** 2
    return geometry.colour_square + cross_terms.sum(dim=0, keepdim=True)


def normal_variance(rendering: Rendering, geometry: Geometry) -> Tensor:
    """Σ w ‖n − N‖²"""
    clear = rendering.transmittance
    return (1 - clear) - geometry.normal.square().sum(dim=0, keepdim=True) * (1 + clear)
