"""The fused losses that need real-looking photos, against their twins."""

import pytest
import torch

from confmesh_ns.demo.scene import surface_normals, trace
from confmesh_ns.losses.multi_view import MultiView
from confmesh_ns.losses.sky import learn_only_where_bare, open_sky_loss
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import Rendering
from confmesh_ns.renderer.rendering import DEPTH, NORMAL
from tests.fitting import demo_photos
from tests.losses import twins


def sheet_for(image, photo, device):
    colours, valid = photo.image(photo.camera, device)
    return Worksheet.start(image.to(device), torch.ones_like(colours), colours + 0.02, colours, valid)


def assert_agree(found, sheet, wanted, image, tolerance):
    assert float(found) == pytest.approx(wanted.item(), rel=tolerance)
    gradient = torch.autograd.grad(wanted, image)[0].flatten(1)
    assert (sheet.d_image.cpu() - gradient).norm() < tolerance * gradient.norm()


def test_the_open_sky_loss_matches_its_twin(device):
    torch.manual_seed(0)
    photo, image, region = demo_photos()[0], torch.rand(14, 96, 128, requires_grad=True), torch.rand(56, 56) > 0.3
    sheet, colours = sheet_for(image, photo, device), photo.image(photo.camera, "cpu")[0]
    found = open_sky_loss(sheet, region.to(device), photo.plainness, 1)["open_sky"]
    assert_agree(
        found, sheet, twins.open_sky(image, 1, colours + 0.02, colours, region, photo.plainness).mean(), image, 1e-3
    )


def test_the_sky_learns_from_any_loss_but_only_at_bare_pixels():
    sky, transmittance = torch.ones(3, 1, 2, requires_grad=True), torch.tensor([[[1.0, 0.5]]])
    learn_only_where_bare(background := 2 * sky, Rendering(transmittance, None))
    background.sum().backward()
    assert sky.grad.tolist() == [[[2, 0]]] * 3


def test_the_multi_view_loss_matches_its_twin(device, monkeypatch):
    photos = demo_photos()[:2]
    camera = photos[0].camera
    _, points, hit = trace(camera)
    rotation, image = torch.tensor(camera.rotation).float(), torch.zeros(14, len(points))
    image[NORMAL : NORMAL + 3] = 0.9 * rotation @ surface_normals(points).T
    image[DEPTH] = 1.003 * (points @ rotation[2] + camera.translation[2])
    image = image.view(14, camera.height, camera.width).requires_grad_()
    # Every sixteenth pixel that is on the middle of the table.
    chosen = hit & (points[:, 2] < 0.01) & (points.norm(dim=1) < 0.8) & (torch.arange(len(points)) % 16 == 0)
    monkeypatch.setattr(torch, "randint", lambda _, shape, device: torch.zeros(shape, dtype=torch.int64, device=device))
    sheet = sheet_for(image, photos[0], device)
    found = MultiView(photos, [[1], [0]], device).loss(sheet, chosen.float().to(device) / 16, camera, 0, 1)[
        "multi_view"
    ]
    assert chosen.sum() > 50
    assert_agree(found, sheet, twins.multi_view(image.double(), chosen, *photos).sum(), image, 1e-2)
