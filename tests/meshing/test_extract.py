import numpy as np
import pytest
import torch

from confmesh_ns.demo.scene import orbit
from confmesh_ns.density.seeds import disc_seeds
from confmesh_ns.export.ply import read_ply, write_ply
from confmesh_ns.meshing import Mesher
from confmesh_ns.settings import MeshSettings
from confmesh_ns.system.errors import InputError

CAMERAS = orbit(12, 120)
PAPER = MeshSettings(rule="paper", pivots="boxes", min_views=0)


def ball(colour=(0.9, 0.5, 0.1)):
    normals = torch.nn.functional.normalize(torch.randn(30_000, 3, generator=torch.Generator().manual_seed(0)), dim=1)
    samples = torch.cat([0.5 * normals, normals, torch.tensor(colour).expand_as(normals)], dim=1)
    gaussians = disc_seeds(samples, CAMERAS, 1500, sh_degree=0)
    gaussians.opacities.fill_(4)
    gaussians.confidences.fill_(0.5)
    return gaussians


@pytest.mark.parametrize("settings", [MeshSettings(), PAPER])
def test_a_ball_of_discs_gives_a_ball(settings, device):
    mesh = Mesher(ball().to(device), CAMERAS, settings).open_mesh()
    seen = mesh.vertices[:, 2] > 0
    radii = np.linalg.norm(mesh.vertices[seen], axis=1)
    assert np.quantile(abs(radii - 0.5), 0.95) < 0.03
    assert np.mean((mesh.normals * mesh.vertices).sum(axis=1)[seen] > 0) > 0.98
    assert np.median(mesh.colours, axis=0) == pytest.approx([230, 128, 26], abs=2)
    assert np.quantile(mesh.confidences[seen], 0.2) > 1


def test_confidence_falls_with_less_parallax_and_where_the_look_changes_but_not_with_the_scenes_own_level():
    def confidences(gaussians, cameras=CAMERAS):
        mesh = Mesher(gaussians, cameras, MeshSettings()).open_mesh()
        return np.median(mesh.confidences[mesh.vertices[:, 0] > 0.4])

    usual, shiny = confidences(gaussians := ball()), gaussians.confidences - 2 * (gaussians.means[:, :1] > 0.3)
    assert confidences(gaussians, CAMERAS[:2]) < 0.8 * usual
    assert confidences(gaussians._replace(confidences=shiny)) < 0.4 * usual
    assert confidences(gaussians._replace(confidences=gaussians.confidences - 2)) == pytest.approx(usual, rel=0.01)


def test_a_colour_past_white_is_clamped():
    assert np.median(Mesher(ball((1.05, 1.05, 1.05)), CAMERAS, MeshSettings()).open_mesh().colours) == 255


def test_with_nothing_opaque_the_error_says_so():
    gaussians = ball()
    gaussians.opacities.fill_(-9)
    with pytest.raises(InputError, match="nothing to mesh"):
        Mesher(gaussians, CAMERAS, MeshSettings()).open_mesh()


@pytest.mark.parametrize("origin", [(0, 0, 0), (500_000, 5_000_000, 300)])
def test_the_ply_is_binary_and_keeps_everything(origin, tmp_path):
    mesh = Mesher(ball(), CAMERAS, MeshSettings()).open_mesh()
    mesh = type(mesh)(**vars(mesh) | {"vertices": mesh.vertices.astype(float) + origin})
    write_ply(mesh, tmp_path / "mesh.ply")
    assert b"binary_little_endian" in (tmp_path / "mesh.ply").read_bytes()[:40]
    read = read_ply(tmp_path / "mesh.ply")
    for name in ("vertices", "faces", "normals", "colours", "confidences"):
        np.testing.assert_allclose(getattr(read, name), getattr(mesh, name), atol=1e-5, rtol=0, err_msg=name)
