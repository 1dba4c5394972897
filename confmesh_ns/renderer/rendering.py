"""What the renderer returns."""

from dataclasses import dataclass

from torch import Tensor

from confmesh_ns.renderer.ray import Pixel

TRANSMITTANCE, COLOUR, CONFIDENCE, COLOUR_SQUARE, NORMAL, INVERSE_DEPTH, INVERSE_DEPTH_SQUARE, EXTENT, DEPTH = (
    Pixel._fields.index(name)
    for name in (
        "transmittance", "red", "confidence", "colour_square", "normal_x", "inverse_depth",
        "inverse_depth_square", "extent", "depth",
    )
)  # fmt: skip
MIN_CONFIDENCE, MAX_CONFIDENCE, MIN_COVER = 1e-3, 5.0, 1e-3


@dataclass(frozen=True)
class Rendering:
    """The float32 sums along each pixel's ray."""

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
        """[1, H, W] in 0..1: the share of the background that shows through."""
        return self.image.narrow(0, TRANSMITTANCE, 1)

    @property
    def colour(self) -> Tensor:
        """[3, H, W]: the colour over black, which is about 0..1."""
        return self.image.narrow(0, COLOUR, 3)

    @property
    def normal(self) -> Tensor:
        """[3, H, W]: the blend of unit normals, in the camera frame and facing the camera. It is not normalised."""
        return self.image.narrow(0, NORMAL, 3)

    @property
    def depth(self) -> Tensor:
        """[1, H, W]: the z at which the transmittance falls to ½, or 0 if it never does."""
        return self.image.narrow(0, DEPTH, 1)

    def over(self, background: Tensor) -> Tensor:
        """[3, H, W]: the colour over a background of that shape, or of one that broadcasts to it."""
        return self.colour + self.transmittance * background

    def mean_confidence(self) -> Tensor:
        """[1, H, W], from 0.001 to 5: the confidence of the Gaussians on each ray."""
        cover = (1 - self.transmittance.detach()).clamp(min=MIN_COVER)
        return (self.image[CONFIDENCE] / cover).clamp(MIN_CONFIDENCE, MAX_CONFIDENCE)
