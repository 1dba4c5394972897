"""Gaussians laid out by hand, in the arrangements that trouble mesh extraction."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation

from confmesh_ns.density.seeds import disc_seeds
from confmesh_ns.meshing import Mesher, tetrahedra
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.meshing.mesh import face_areas
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import MeshSettings
from tests.meshing.test_extract import CAMERAS, ball

RANDOM = torch.rand(60_000, 3, generator=torch.Generator().manual_seed(0)) * 2 - 1


def discs(points, normals, cameras, count):
    gaussians = disc_seeds(torch.cat([points, normals, points.abs()], dim=1), cameras, count, sh_degree=0)
    return gaussians._replace(opacities=gaussians.opacities + 4)


def test_large_gaussians_outside_every_view_make_no_shell():
    unseen = Gaussians.plain(torch.tensor([[0, 0, 9.0], [3, 0, 12]]), torch.ones(2, 3), torch.ones(2, 3), 0.99, 0)
    assert (
        np.linalg.norm(Mesher(ball().joined(unseen), CAMERAS, MeshSettings()).open_mesh().vertices, axis=1).max() < 0.6
    )


def test_a_rod_above_a_plane_is_kept_and_not_bridged_to_it():
    up = torch.tensor([0, 0, 1.0])
    plane = discs(RANDOM * (1 - up), up.expand_as(RANDOM), CAMERAS, 4000)
    centres = F.pad(torch.linspace(-0.5, 0.5, 60)[:, None], (0, 2)) + 0.4 * up
    rod = Gaussians.plain(centres, torch.full_like(centres, 0.015), centres.abs(), 0.99, 0)
    mesh = Mesher(plane.joined(rod), CAMERAS, MeshSettings()).open_mesh()
    x, y, z = mesh.vertices.T
    assert np.histogram(x[z > 0.3], 10, (-0.5, 0.5))[0].min() > 0
    assert np.ptp(z[mesh.faces], axis=1).max() < 0.15
    assert not ((z > 0.1) & (z < 0.3)).any()
    assert np.mean(mesh.normals[(z < 0.1) & (abs(x) < 0.9) & (abs(y) < 0.9), 2] > 0) > 0.99
    assert np.mean((mesh.normals * (mesh.vertices - (0, 0, 0.4)) * (0, 1, 1)).sum(axis=1)[z > 0.3] > 0) > 0.85


def test_cameras_inside_a_room_give_every_wall_flat():
    turns = [*Rotation.create_group("O").as_matrix()]
    cameras = [Camera(turn, np.array([0.15, 0, 0.1]), 40, 40, 48, 48, 96, 96) for turn in turns]
    walls = F.one_hot(RANDOM.abs().argmax(dim=1)) * RANDOM.sign()
    mesh = Mesher(discs(RANDOM.where(walls == 0, walls), walls, cameras, 6000), cameras, MeshSettings()).open_mesh()
    assert np.quantile(abs(abs(mesh.vertices).max(axis=1) - 1), 0.95) < 0.03
    areas = face_areas(mesh.vertices, mesh.faces)
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    for axis, side in np.ndindex(3, 2):
        outward = 2 * side - 1
        assert -outward * areas[outward * centres[:, axis] > 0.95, axis].sum() == pytest.approx(4, rel=0.1)


def test_marching_in_chunks_gives_the_same_mesh(monkeypatch):
    whole = Mesher(ball(), CAMERAS, MeshSettings()).open_mesh()
    monkeypatch.setattr(tetrahedra, "_CHUNK", 1000)
    chunked = Mesher(ball(), CAMERAS, MeshSettings()).open_mesh()
    assert np.array_equal(whole.vertices, chunked.vertices)
    assert np.array_equal(np.unique(whole.faces, axis=0), np.unique(chunked.faces, axis=0))


def test_what_the_masks_hide_in_every_photo_is_left_out_and_what_they_hide_in_a_few_is_not():
    other = ball()._replace(means=ball().means * 0.3 + torch.tensor([0, 0, -0.8]), scales=ball().scales - 1.2)
    masks = []
    for number, camera in enumerate(CAMERAS):
        rays = F.normalize(camera.rays().permute(1, 2, 0) @ torch.tensor(camera.rotation).float(), dim=2)
        on_ball = torch.linalg.cross(rays, torch.tensor(camera.centre).float().expand_as(rays)).norm(dim=2) < 0.49
        masks.append(Mask.of(Photo(camera, None, on_ball[..., None] & (number % 6 > 0))))
    both = ball().joined(other)
    assert Mesher(both, CAMERAS, MeshSettings()).open_mesh().vertices[:, 2].min() < -0.7
    masked, alone = (
        Mesher(both, CAMERAS, MeshSettings(), masks).open_mesh(),
        Mesher(ball(), CAMERAS, MeshSettings()).open_mesh(),
    )
    assert masked.vertices[:, 2].min() > -0.6
    assert (masked.vertices[:, 2] > 0).sum() > 0.9 * (alone.vertices[:, 2] > 0).sum()
