import torch

from confmesh_ns.losses.stiffness import stiffened
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.comparison import tilted_camera
from confmesh_ns.renderer.rendering import CONFIDENCE, DEPTH


def test_smooth_shading_is_stiffened_but_not_texture_an_outline_or_what_fits_badly(device):
    image, photo = torch.zeros(DEPTH + 1, 40, 60), torch.linspace(0.2, 0.8, 60).repeat(3, 40, 1)
    image[CONFIDENCE], image[DEPTH, :20], image[DEPTH, 20:] = 1.5, 1, 2
    image[CONFIDENCE, 30, 10] = 0.15
    photo[..., 30:] += 0.2 * torch.randn(40, 30, generator=torch.Generator().manual_seed(0))
    image, photo = image.to(device), photo.to(device)
    sheet = Worksheet.start(image, photo, photo, photo, torch.ones_like(photo[0]))
    factors = (stiffened(sheet, tilted_camera(60, 40), 0.075, 10).weights / sheet.weights).view(40, 60)
    assert factors[3:17, 3:27].min() > 10.9
    assert factors[3:17, 33:57].mean() < 1.2
    assert factors[17:23].max() == 1
    assert factors[30, 10] < 2.1
