"""Coarse-to-fine stereo over all the photos, keeping the depths on which they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.greys import Greys
from confmesh_ns.stereo.neighbours import choose_neighbours
from confmesh_ns.stereo.patchmatch import match_planes
from confmesh_ns.system.progress import with_progress


class _Stage(NamedTuple):
    shrink: float
    """The photos are matched at this fraction of their size."""
    cell: float
    """Pixels of the whole photo between nodes."""
    spacing: float
    """Pixels of the shrunk photo between a patch's samples."""
    rounds: int
    roam: bool


_STAGES = [_Stage(4, 8, 1, 5, True), _Stage(2, 4, 1.25, 2, True), _Stage(1, 3, 1, 1, False)]
"""The last has a small patch, because one that spans a depth edge widens the nearer surface and closes hollows."""
_COARSEST_SIZE = 200
"""Larger photos get more first stages, each half the size, until one is this many pixels wide."""
_NEIGHBOURS, _BEST_ANGLE = 6, 18
"""The photos that each is matched with, and the degrees that they are best apart. A wider angle fixes depth more
exactly, and matches less often."""
_MIN_CORRELATION = 0.2
"""Worse matches are dropped. More leaves fewer false depths, and more holes."""
_AGREEMENT = 3
"""Depths agree firmly within this many pixel footprints. More keeps more depths, and rougher ones."""
_SLIP, _LOOSEST = 0.7, 12
"""With little parallax they agree loosely if a match that slips by this many pixels explains the gap, up to that many
footprints."""
_FEW_FIRM = 0.2
"""Loose depths are kept where less than this share of the nodes around them is firm."""
_COMPANY = 4
"""Of the 25 nodes around one, this many must have a like depth. More drops more chance matches, and more thin parts."""


@dataclass(frozen=True)
class DepthMap:
    """The plane that stereo found at each node of a grid over one photo."""

    grid: Camera
    """The photo's camera, with a pixel for each node."""
    planes: Tensor
    """[3, h, w]: the p for which p · (u, v, 1) is the inverse depth along that ray, or zero where nothing is known."""
    neighbours: list[int]
    """The photos that see this one's surfaces best."""

    def depths(self) -> Tensor:
        """[h, w] depths, and zero where nothing is known."""
        inverse = (self.planes * self.grid.rays(self.planes.device)).sum(dim=0)
        return inverse.reciprocal().where(inverse > 0, 0)

    def points(self) -> Tensor:
        """[h, w, 3]: the nodes' points in the world."""
        return self.grid.lift(self.depths())


def stereo_depth_maps(photos: Sequence[Photo], device: torch.device, widest_angle: float) -> list[DepthMap]:
    """A depth map for each photo. Views that are more than `widest_angle` degrees apart are a last resort."""
    cameras = [photo.camera for photo in photos]
    maps = [DepthMap(camera.resized(1, 1), torch.zeros(3, 1, 1, device=device), []) for camera in cameras]
    stages = list(_STAGES)
    while max(max(camera.width, camera.height) for camera in cameras) > _COARSEST_SIZE * stages[0].shrink:
        stages.insert(0, stages[0]._replace(shrink=2 * stages[0].shrink, cell=2 * stages[0].cell))
    for number, stage in enumerate(stages, start=1):
        greys = Greys(photos, [camera.shrunk(stage.shrink) for camera in cameras], device)
        chosen = choose_neighbours(cameras, map(DepthMap.depths, maps), _NEIGHBOURS, _BEST_ANGLE, widest_angle)
        for index, neighbours in enumerate(with_progress(chosen, f"Stereo, pass {number} of {len(stages)}")):
            grid = cameras[index].shrunk(stage.cell)
            planes = F.interpolate(maps[index].planes[None], (grid.height, grid.width), mode="nearest-exact")
            planes = planes[0].flatten(1).T.contiguous()
            scores = match_planes(
                greys, index, neighbours, grid, planes, spacing=stage.spacing, rounds=stage.rounds, roam=stage.roam
            )
            planes = (planes.T * (scores > _MIN_CORRELATION)).view(3, grid.height, grid.width)
            maps[index] = DepthMap(grid, planes, neighbours)
    for depth_map, kept in zip(maps, [_confirmed(depth_map, maps, photo) for depth_map, photo in zip(maps, photos)]):
        depth_map.planes.mul_(kept)
    return maps


def _confirmed(depth_map: DepthMap, maps: Sequence[DepthMap], photo: Photo) -> Tensor:
    """[h, w] flags for the nodes that two neighbours also found."""
    points, votes = depth_map.points(), torch.zeros_like(depth_map.planes[:2])
    own_rays = F.normalize(points - points.new_tensor(depth_map.grid.centre), dim=2)
    for other in (maps[index] for index in depth_map.neighbours):
        grid = other.grid
        x, y, z = (local := grid.to_camera(points)).unbind(dim=2)
        where = grid.to_pixels(local) / local.new_tensor([grid.width, grid.height])
        a, b, c = F.grid_sample(other.planes[None], 2 * where[None] - 1, mode="nearest", align_corners=False)[0]
        sine = own_rays.cross(F.normalize(points - points.new_tensor(grid.centre), dim=2), dim=2).norm(dim=2)
        gap = (a * x + b * y + c * z - 1).abs() * photo.camera.fx
        votes += torch.stack([gap < _AGREEMENT, gap < (_SLIP / sine).clamp(_AGREEMENT, _LOOSEST)])
    firm, loose = votes >= min(2, max(len(maps) - 2, 1))
    # Among firm depths, loose ones would only add noise.
    known = firm | (loose & (F.avg_pool2d(firm[None].float(), 7, 1, 3)[0] < _FEW_FIRM))
    known = known * photo.image(depth_map.grid, known.device)[1]
    return _in_company(depth_map.depths() * known)


def _in_company(depths: Tensor) -> Tensor:
    """[h, w] flags for the nodes that have others of a like depth around them.

    A lone node has matched by chance. In foliage it may be the only one, and would set the depth for all around.
    """
    around = F.unfold(depths[None, None], 5, padding=2).view(-1, *depths.shape)
    return ((around - depths).abs() < 0.1 * depths).sum(dim=0) >= _COMPANY
