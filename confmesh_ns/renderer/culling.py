"""The Gaussians that each of many cameras may see."""

from collections.abc import Sequence

from torch import Tensor

from confmesh_ns.kernels.view import view_table
from confmesh_ns.kernels.visibility import Visibility
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians

_RADIUS = 3.4
"""In standard deviations: where α falls to 1/255."""


class Culled:
    """An index of Gaussians as they now are. It holds for the `cameras` at any size."""

    def __init__(self, gaussians: Gaussians, cameras: Sequence[Camera]) -> None:
        radii = _RADIUS * (gaussians.scales.detach().amax(dim=1).exp() + gaussians.filter_sizes[:, 0])
        self.gaussians = gaussians
        self._index = Visibility(gaussians.means, view_table(cameras, radii.device), radii)

    def rows(self, camera: int) -> Tensor:
        """In order, so that memory is read from front to back."""
        return self._index.points_in(camera).sort().values

    def __getitem__(self, camera: int) -> Gaussians:
        rows = self.rows(camera)
        return Gaussians(*(values.index_select(0, rows) for values in self.gaussians))
