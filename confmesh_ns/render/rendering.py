"""What the renderer returns. Every image is [channels, H, W], and w is a Gaussian's blending weight."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Geometry:
    colour_square: Tensor
    """Σ w |c|²"""
    normal: Tensor
    """Σ w n, in the camera frame, facing the camera."""
    nearness: Tensor
    """Σ w m, where m is the near plane's depth over the Gaussian's depth on this ray."""
    nearness_square: Tensor
    """Σ w m²"""
    extent: Tensor
    """The Gaussians' thickness along the ray, in units of m."""
    depth: Tensor
    """The z at which transmittance falls to ½, or 0 if it never does."""


@dataclass(frozen=True)
class Rendering:
    transmittance: Tensor
    """What is left for the background."""
    colour: Tensor
    """Σ w c"""
    confidence: Tensor
    """Σ w κ. Its gradient reaches κ alone."""
    geometry: Geometry | None
    probe: Tensor
    """[N, 3]. After `backward`, its `grad` holds each Gaussian's ‖Σg‖, Σ(|gx| + |gy|), and 1 if it was in view.
    g is a pixel's gradient for sliding the Gaussian across the image, in units of half the image."""

    def over(self, background: Tensor) -> Tensor:
        return self.colour + self.transmittance * background

    def mean_confidence(self) -> Tensor:
        return (self.confidence / (1 - self.transmittance.detach()).clamp(min=1e-3)).clamp(1e-3, 5)
