"""Every setting of the method. This module imports nothing heavy, because each nerfstudio command loads it.

Saved runs name these classes by module, so their names are fixed, and a new field needs a plain default.
"""

import math
import re
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, cast, get_args

from confmesh_ns.system.errors import InputError, refuse_any

MIN_IMAGE_SIZE = 16


@dataclass
class SeedSettings:
    """Where the first Gaussians go."""

    stereo: bool = True
    """Seed discs on the surfaces that stereo matching finds. Otherwise seed balls on the capture's sparse points."""
    widest_angle: float = 45.0
    """Stereo avoids photos whose views differ by more degrees. Wider ones match less often, but more exactly."""
    fill_gaps: bool = True
    """Add faint seeds where stereo found nothing: on the sparse points, and at the depth of the surroundings."""
    share: float = 0.75
    """The share of the budget that stereo's seeds may take."""
    splat: Path | None = None
    """Start from this splat file instead, which was trained on the same photos."""
    splat_transform: Path | None = None
    """The dataparser_transforms.json of the nerfstudio run that exported it."""


@dataclass
class DensitySettings:
    """Lengths are shares of the scene's size, and times are shares of the run."""

    budget: int | None = None
    """The most Gaussians there may be. By default it follows the device and the photos."""
    grow: bool = True
    """Add Gaussians where the photos ask for them."""
    region: tuple[float, float, float, float, float, float] | None = None
    """Grow only between these two corners, in the viewer's frame."""
    steer_by_confidence: bool = True
    """Grow less where confidence is low."""
    rule: Literal["budget", "paper", "mcmc"] = "budget"
    """With "budget", the neediest Gaussians are halved along their length, at a pace that just reaches the budget.
    With "paper", all that pass the gradient threshold are cloned or split. With "mcmc", opaque ones are copied at
    random, and faint ones wander."""
    flat: bool = False
    """Keep every Gaussian a disc, as thin as the 3D filter allows."""
    grow_from: float = 0.05
    """When growth and pruning begin."""
    grow_until: float = 0.7
    """When growth and pruning end."""
    interval: int = 100
    """Steps between rounds of growth. It is at most a sixth of the run, and at least the number of photos."""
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
    normal_variance: float = 0.02
    """Weight on disagreement between the normals along a ray."""
    depth_normal: float = 0.1
    """Weight on disagreement between the normals and the depth map."""
    distortion: float = 100.0
    """Weight on the spread of the Gaussians along a ray."""
    smoothness: float = 0.04
    """Weight on changes of normal where the photo has no edge."""
    stiffness: float = 0
    """How many times more the two losses above weigh where the photo has no fine detail."""
    extent: float = 0.1
    """Weight on the Gaussians' thickness along a ray."""
    thickness: float = 1.2
    """Weight on that thickness, undiminished by distance, where confidence is not low."""
    multi_view: float = 1.5
    """Weight on how badly patches match in other photos, when warped through the rendered surface."""
    sensor_depth: float = 16.0
    """Weight on the distance from a sensor's depth, where there is one and the photo is plain."""
    planes: float = 0
    """Weight on the distance from the large plane that a plain pixel lies on, in photos without such depth."""


@dataclass
class MeshSettings:
    """How the Gaussians become a mesh."""

    rule: Literal["vote", "paper"] = "vote"
    """With "vote" the views' signed distances are averaged. With "paper" any one view can empty a point."""
    pivots: Literal["surface", "boxes"] = "surface"
    """Where the field is sampled: on both sides of the surface, or at every Gaussian's box, as in the paper."""
    min_views: int = 2
    """Faces are dropped unless a surface is seen at their corners and centre from this many places. 0 keeps all."""
    trim_below: float = 0
    """Surface of lower confidence is cut back from the mesh's borders. It needs a min-views of 2 or more."""
    refine_megapixels: float = 0
    """Refine the mesh against the original photos, shrunk until the whole surface has at most this many megapixels.
    With 0 the mesh stays as the Gaussians give it."""


Triple = tuple[float, float, float]
Format = Literal["ply", "glb", "obj", "stl", "3mf"]


@dataclass(kw_only=True)
class ExportSettings:
    """What to make of a trained scene."""

    format: Format | None = None
    """GLB and OBJ have a texture, PLY has vertex colours and confidence, and STL and 3MF only the shape. By default the
    output file's own, or else PLY."""
    object: bool = False
    """Keep only what the photos are aimed at, or what is in the crop box. Close it, and stand it at the origin."""
    size: str | None = None
    """The length of the mesh's longest side, such as 120mm. The unit may be mm, cm, m, in or ft."""
    marker_size: str | None = None
    """The side of the printed markers in the photos, such as 30mm. `confmesh markers` writes a sheet of them."""
    target_num_faces: int | None = None
    """The most faces there may be. By default 2,000,000, or 200,000 with a texture. 0 keeps all."""
    num_pixels_per_side: int | None = None
    """The texture's size, roughly. By default as fine as the photos, up to 8,192."""
    lit: bool = False
    """Let viewers light a GLB, and give it a normal map of the relief that decimation took. By default it is unlit, as
    the photos' light is in its colours."""
    obb_center: Triple | None = None
    """The centre of a box to crop to, in the viewer's frame."""
    obb_rotation: Triple | None = None
    """The box's roll, pitch and yaw in radians."""
    obb_scale: Triple | None = None
    """The lengths of the box's sides."""
    min_confidence: float | None = None
    """Drop all faces of lower confidence. Well-supported surfaces have 1 or more. By default only what was guessed is
    cut back from the borders, and with 0 nothing is."""
    min_island_faces: int = 20
    """Drop loose pieces with fewer faces."""
    watertight: bool = False
    """Close the mesh for printing, with flat faces where the crop box cuts it."""
    method: Literal["tetrahedra", "tsdf"] = "tetrahedra"
    """With tsdf, depth is fused on a voxel grid, which suits a single object."""
    resolution: int | None = None
    """Voxels along that grid's longest side. By default each is a pixel wide, up to 768."""
    rule: Literal["vote", "paper"] | None = None
    """Whether the views vote on what is empty, or any one of them decides. By default, as the run has it."""
    min_views: int | None = None
    """Drop faces that are seen from fewer places. By default, as the run has it."""
    refine_megapixels: float | None = None
    """The most megapixels of surface to refine the mesh on, or 0 for no refinement. By default, as the run has it."""
    check_surface: bool = True
    """Refuse a run whose surface does not explain its photos."""

    @property
    def textured(self) -> bool:
        return self.format in ("glb", "obj")

    @property
    def placed(self) -> bool:
        """Whether the mesh leaves the frame or the unit of the poses."""
        return bool(self.object or self.size or self.marker_size)

    @property
    def file_name(self) -> str:
        return f"mesh.{self.format or 'ply'}"

    @property
    def face_limit(self) -> int:
        if self.target_num_faces is None:
            return 200_000 if self.textured else 2_000_000
        return self.target_num_faces or sys.maxsize

    def for_file(self, path: Path) -> "ExportSettings":
        """A copy with the format that the file's name asks for. Raises an InputError if the options cannot work."""
        kind = path.suffix.lower()[1:]
        box = self.obb_center, self.obb_rotation, self.obb_scale
        closed = self.watertight or self.object
        faults = {
            f"{path.name} must end in .ply, .glb, .obj, .stl or .3mf": kind not in get_args(Format),
            f"--format {self.format} does not suit {path.name}": self.format not in (None, kind),
            f"{path} is a folder": path.is_dir(),
            "a crop box needs both --obb-center and --obb-scale": any(box) and not (self.obb_center and self.obb_scale),
            "the crop box's numbers must be under a million": not all(abs(v) < 1e6 for part in box for v in part or ()),
            "each side in --obb-scale must be above 0": min(self.obb_scale or [1]) <= 0,
            "--target-num-faces must be 0 or at least 4": self.face_limit < 4,
            "--num-pixels-per-side must be from 64 to 16,384": not _within(self.num_pixels_per_side, 64, 16_384),
            "--refine-megapixels must be from 0 to 10,000": not _within(self.refine_megapixels, 0, 10_000),
            "--resolution must be from 8 to 8,192": not _within(self.resolution, 8, 8192),
            "--resolution goes with --method tsdf": self.resolution is not None and self.method != "tsdf",
            "--lit goes with a GLB": self.lit and kind != "glb",
            "--watertight and --object do not go with --method tsdf": closed and self.method == "tsdf",
            "--min-confidence would cut holes in a --watertight mesh or an --object": closed
            and bool(self.min_confidence),
            "give either --size or --marker-size": bool(self.size and self.marker_size),
        }
        refuse_any(faults)
        for length in (self.size, self.marker_size):
            if length is not None:
                in_metres(length)
        return replace(self, format=cast(Format, kind), watertight=closed)


def in_metres(length: str) -> float:
    """Takes a number with a unit."""
    units = {"mm": 0.001, "cm": 0.01, "m": 1, "in": 0.0254, "ft": 0.3048}
    found = re.fullmatch(rf"\s*(\d{{1,9}}\.?\d*|\.\d+)\s*({'|'.join(units)})\s*", length.lower())
    if not found or not float(found[1]):
        raise InputError(f"{length!r} is not a length such as 120mm or 1.5m. The units are {', '.join(units)}.")
    return float(found[1]) * units[found[2]]


def _within(value: float | None, low: int, high: float = math.inf) -> bool:
    return value is None or low <= value <= high


@dataclass(kw_only=True)
class TrainingSettings:
    """The few choices that `confmesh reconstruct` offers. ns-train has all."""

    preset: Literal["fast", "default", "fine", "paper"] = "default"
    """Time against detail: as ns-train's confmesh-fast, confmesh or confmesh-fine. The last is the paper's recipe."""
    max_num_iterations: int | None = None
    """The number of steps. By default it follows the preset, the device and the photos."""
    max_image_size: int | None = None
    """Photos are shrunk until their longer side has at most this many pixels. This is for training: the mesh is
    refined and textured from the originals. By default it follows the preset, the device and the photos."""
    budget: int | None = None
    """The most Gaussians there may be. By default it follows the device and the photos."""
    seed: int = 42
    """The seed of training's random numbers."""
    check_poses: bool = True
    """Leave out photos whose poses do not fit them, and stop if most do not."""
    refine_poses: bool = True
    """Adjust given poses and lenses, where that fits the photos clearly better. The mesh keeps their frame."""

    def check(self) -> None:
        require_seed(self.seed)
        least = {"max-num-iterations": (self.max_num_iterations, 1), "budget": (self.budget, 1)}
        least["max-image-size"] = self.max_image_size, MIN_IMAGE_SIZE
        refuse_any({f"{name} must be at least {low}, not {v}": not _within(v, low) for name, (v, low) in least.items()})


def require_seed(seed: int) -> None:
    refuse_any({f"the seed must be from 0 to {2**32 - 1:,}, not {seed}": not _within(seed, 0, 2**32 - 1)})


@dataclass(kw_only=True)
class BlockSettings:
    """For captures that outgrow one device. It needs the extra `ray`."""

    blocks: int | Literal["auto"] | None = None
    """Train this many overlapping blocks, and weld them into one mesh. With auto, one for every 100 photos."""
    ray_address: str | None = None
    """Join this Ray cluster, whose nodes must all see the input and the work folder. By default Ray runs here."""
    tiles: bool = False
    """Also write a file for each block, each with up to the target number of faces."""

    def check(self, export: ExportSettings, viewer: bool) -> None:
        split = self.blocks is not None
        refuse_any(
            {
                "--ray-address and --tiles go with --blocks": not split and bool(self.ray_address or self.tiles),
                "--blocks must be auto, or from 1 to 5,000": isinstance(self.blocks, int)
                and not 1 <= self.blocks <= 5000,
                "--blocks does not go with --watertight, --object, --method tsdf or --viewer": split
                and (export.watertight or export.method == "tsdf" or viewer),
                "--tiles do not go with --size or --marker-size": self.tiles and export.placed,
                '--blocks needs Ray. From a clone: pip install ".[ray]"': split and find_spec("ray") is None,
            }
        )
