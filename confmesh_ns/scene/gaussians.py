"""The scene: 3D Gaussians, stored as the optimiser sees them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SH_CONSTANT = 0.28209479177387814
"""The degree-0 spherical harmonic."""


class Gaussians(NamedTuple):
    """N Gaussians as float32 tensors on one device. The names follow gsplat's and splatfacto's."""

    means: Tensor
    """[N, 3] centres."""
    scales: Tensor
    """[N, 3], the logarithms of the standard deviations."""
    quats: Tensor
    """[N, 4], wxyz, of any length."""
    opacities: Tensor
    """[N, 1], logits."""
    features_dc: Tensor
    """[N, 3], the degree-0 spherical harmonic coefficients."""
    features_rest: Tensor
    """[N, (degree + 1)² − 1, 3], the higher spherical harmonic coefficients."""
    confidences: Tensor
    """[N, 1], the logarithm γ of the confidence κ."""
    filter_sizes: Tensor
    """[N, 1], the 3D filter's standard deviation φ. It is not trained."""

    @staticmethod
    def plain(means: Tensor, sizes: Tensor, colours: Tensor, opacity: float, harmonics: int) -> "Gaussians":
        """Gaussians from [N, 3] means, standard deviations and colours in 0..1, with room for further `harmonics`.

        They are unturned and unfiltered, have a confidence of 1, and look the same from every side.
        """
        return Gaussians(
            means=means,
            scales=sizes.log(),
            quats=means.new_tensor([1, 0, 0, 0]).repeat(len(means), 1),
            opacities=torch.full_like(means[:, :1], opacity).logit(),
            features_dc=(colours - 0.5) / SH_CONSTANT,
            features_rest=means.new_zeros(len(means), harmonics, 3),
            confidences=means.new_zeros(len(means), 1),
            filter_sizes=means.new_zeros(len(means), 1),
        )

    def joined(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(*(torch.cat(pair) for pair in zip(self, other)))

    def to(self, device: torch.device) -> "Gaussians":
        return Gaussians(*(values.to(device) for values in self))

    def select(self, chosen: Tensor) -> "Gaussians":
        """The Gaussians that [N] flags or a tensor of indices choose."""
        return Gaussians(*(values[chosen] for values in self))

    def filtered_scales(self) -> Tensor:
        """[N, 3] standard deviations after the 3D filter."""
        return torch.hypot(self.scales.exp(), self.filter_sizes)

    def filter_fade(self) -> Tensor:
        """[N, 1]: the factor by which the 3D filter lowers opacity as it spreads a Gaussian out."""
        return (self.scales.exp() / self.filtered_scales()).prod(dim=1, keepdim=True)

    def filtered_opacities(self) -> Tensor:
        """[N, 1] opacities in 0..1 after the 3D filter."""
        return self.opacities.sigmoid() * self.filter_fade()


TRAINED = Gaussians._fields[:-1]


def rotation_matrices(quats: Tensor) -> Tensor:
    """[N, 3, 3], with each Gaussian's axes as the columns."""
    unit = F.normalize(quats, dim=1)
    real, imaginary = unit[:, :1, None], unit[:, None, 1:].expand(-1, 3, 3)
    basis = torch.eye(3, dtype=quats.dtype, device=quats.device).expand_as(imaginary)
    turn = 2 * torch.linalg.cross(imaginary, basis)
    return (basis + real * turn + torch.linalg.cross(imaginary, turn)).mT
