"""Every setting of the method. This module imports nothing heavy, because each nerfstudio command loads it.

Saved runs name these classes by module, so their names are fixed, and a new field needs a plain default.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass
class SeedSettings:
    """Where the first Gaussians go."""

    stereo: bool = True
    """Seed discs on the surfaces that stereo matching finds. Otherwise seed balls on the capture's sparse points."""
    fill_gaps: bool = True
    """Add faint seeds on texture where stereo found nothing, at the depth of the surroundings."""
    share: float = 0.5
    """The share of the budget that stereo's seeds may take."""


@dataclass
class DensitySettings:
    """Lengths are shares of the scene's size, and times are shares of the run."""

    budget: int | None = None
    """The most Gaussians there may be. By default it follows the device and the photos."""
    grow: bool = True
    """Add Gaussians where the photos ask for them."""
    steer_by_confidence: bool = True
    """Grow less where confidence is low."""
    rule: Literal["budget", "paper"] = "budget"
    """With "budget", the neediest Gaussians are halved along their length, at a pace that just reaches the budget.
    With "paper", all that pass the gradient threshold are cloned or split."""
    grow_from: float = 0.05
    """When growth and pruning begin."""
    grow_until: float = 0.7
    """When they end."""
    interval: int = 100
    """Steps between rounds of growth, or the number of photos if that is more."""
    gradient_threshold: float = 2e-4
    """The mean image-space gradient at which a Gaussian grows under the paper's rule."""
    clone_below: float = 0.01
    """Under the paper's rule smaller Gaussians are cloned, and larger ones split."""
    prune_opacity: float = 0.05
    """Fainter Gaussians are removed."""
    prune_size: float = 0.1
    """After the first opacity reset, larger Gaussians are removed."""
    reset_opacity_at: tuple[float, ...] = ()
    """When to make every Gaussian faint, so that only useful ones recover."""
    max_footprints: float | None = 25.0
    """The largest standard deviation, in pixels of the nearest photo."""
    filter_size: float = 0.15
    """The 3D filter's standard deviation, in pixels of the nearest photo. 0 switches it off."""
    move_in_pixels: bool = True
    """Measure the means' learning rate in pixels of the nearest photo, so that far Gaussians move as fast as near."""


@dataclass
class LossSettings:
    """A weight of 0 switches its loss off. Times are shares of the run."""

    appearance: Literal["coarse", "full", "off"] = "coarse"
    """The network that explains each photo's exposure and vignette. "full" is the paper's, at every pixel."""
    sky: bool = True
    """Learn a background at infinity. Otherwise it is black."""
    open_sky: float = 0.5
    """Weight on cover over plain pixels of the sky's colour, and on gaps at any other pixel."""
    ssim: float = 0.2
    """SSIM's share of the photometric loss. L1 has the rest."""
    confidence: bool = True
    """Let each Gaussian learn how far its colour can be trusted, and weigh the photometric loss by that."""
    confidence_beta: float = 0.075
    """The photometric error at which confidence settles at 1."""
    confidence_from: float = 1 / 60
    """When confidence begins."""
    geometry_from: float = 0.0
    """When the losses below begin."""
    colour_variance: float = 0.5
    """Weight on each Gaussian's own colour error."""
    normal_variance: float = 0.05
    """Weight on disagreement between the normals along a ray."""
    depth_normal: float = 0.1
    """Weight on disagreement between the normals and the depth map."""
    distortion: float = 100.0
    """Weight on the spread of the Gaussians along a ray."""
    smoothness: float = 0.04
    """Weight on changes of normal where the photo has no edge."""
    extent: float = 0.1
    """Weight on the Gaussians' thickness along a ray."""
    thickness: float = 1.2
    """Weight on that thickness, undiminished by distance, where confidence is not low."""
    multi_view: float = 1.2
    """Weight on how badly patches match in other photos, when warped through the rendered surface."""


@dataclass
class MeshSettings:
    rule: Literal["vote", "paper"] = "vote"
    """With "vote" the views' signed distances are averaged. With "paper" any one view can empty a point."""
    pivots: Literal["surface", "boxes"] = "surface"
    """Where the field is sampled: on both sides of the surface, or at every Gaussian's box, as in the paper."""
    min_views: int = 2
    """Faces are dropped unless this many views see a surface at their corners and centre. 0 keeps all."""
