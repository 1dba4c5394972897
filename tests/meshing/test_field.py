from dataclasses import replace

import numpy as np
import pytest
import torch

from confmesh_ns.kernels.depths import BAND
from confmesh_ns.meshing.field import DepthField
from confmesh_ns.scene.camera import Camera

CAMERA = Camera(np.eye(3), np.zeros(3), 60, 60, 4, 3, 8, 6)


def walls(*depths, vote=True, device="cpu"):
    """Views from one place, each of a wall at its own depth."""
    return DepthField([CAMERA] * len(depths), (torch.full((6, 8), d, device=device) for d in depths), device, vote=vote)


def on_axis(*depths, device="cpu"):
    return torch.tensor([[0.0, 0.0, depth] for depth in depths], device=device)


def test_the_field_is_the_truncated_distance_to_the_depth(device):
    values, support = walls(2.0, 2.0, device=device)(on_axis(1, 1.95, 2.05, 3, -1, device=device))
    assert values.tolist() == pytest.approx([1, 0.05 * 60 / 1.95 / BAND, -0.05 * 60 / 2.05 / BAND, -1, -1], abs=1e-4)
    assert support.tolist() == [0, 1, 1, 0, -1]


@pytest.mark.parametrize(
    ("step", "depth", "places"), [(0.02, 2, 1), (0.04, 2, 2), (0.02, 0.5, 2), (0.11, 50, 4), (0, 0.5, 1)]
)
def test_frames_of_a_pause_count_as_one_view_but_a_distant_surface_needs_no_parallax(step, depth, places):
    lens = replace(CAMERA, fx=10, fy=10)
    cameras = [replace(lens, translation=np.array([k * step, 0, 0])) for k in range(4)]
    field = DepthField(cameras, (torch.full((6, 8), float(depth)) for _ in cameras), "cpu", vote=True)
    assert field(on_axis(depth))[1] == places


def test_one_view_is_outvoted_but_decides_under_the_papers_rule():
    depths, point = (2.0, 2.0, 2.0, 0.0), on_axis(2.1)
    assert walls(*depths)(point)[0] < 0
    assert walls(*depths, vote=False)(point)[0] > 0


def test_depth_is_interpolated_on_a_slope_but_not_across_an_edge():
    columns = torch.arange(8.0).expand(6, 8)
    slope, edge = 2 + 0.01 * columns, torch.where(columns < 4, 2.0, 9.0)
    assert DepthField([CAMERA], [slope], "cpu", vote=True)(on_axis(2.035))[0] == pytest.approx(0, abs=1e-4)
    assert DepthField([CAMERA], [edge], "cpu", vote=True)(on_axis(5.5))[1] == 0
