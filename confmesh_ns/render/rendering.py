"""What the renderer returns."""

from dataclasses import dataclass

from torch import Tensor

from confmesh_ns.render.ray import Pixel

TRANSMITTANCE, COLOUR, CONFIDENCE, COLOUR_SQUARE, NORMAL, NEARNESS, NEARNESS_SQUARE, EXTENT, DEPTH = (
    Pixel._fields.index(name)
    for name in (
        "transmittance", "red", "confidence", "colour_square", "normal_x", "nearness", "nearness_square", "extent",
        "depth",
    )
)  # fmt: skip
MIN_CONFIDENCE, MAX_CONFIDENCE, MIN_COVER = 1e-3, 5.0, 1e-3


@dataclass(frozen=True)
class Rendering:
    image: Tensor
    """[channels, H, W]: the fields of `Pixel`, which stop after the confidence if geometry was not asked for."""
    probe: Tensor
    """[N, 3]. After `backward`, its `grad` holds each Gaussian's ‖Σg‖, Σ(|gx| + |gy|), and 1 if it was in view.
    g is a pixel's gradient for sliding the Gaussian across the image, in units of half the image."""

    @property
    def has_geometry(self) -> bool:
        return len(self.image) > DEPTH

    @property
    def transmittance(self) -> Tensor:
        return self.image.narrow(0, TRANSMITTANCE, 1)

    @property
    def colour(self) -> Tensor:
        return self.image.narrow(0, COLOUR, 3)

    @property
    def normal(self) -> Tensor:
        return self.image.narrow(0, NORMAL, 3)

    @property
    def depth(self) -> Tensor:
        return self.image.narrow(0, DEPTH, 1)

    def over(self, background: Tensor) -> Tensor:
        return self.colour + self.transmittance * background

    def mean_confidence(self) -> Tensor:
        cover = (1 - self.transmittance.detach()).clamp(min=MIN_COVER)
        return (self.image[CONFIDENCE] / cover).clamp(MIN_CONFIDENCE, MAX_CONFIDENCE)
