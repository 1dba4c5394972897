"""Plain surfaces, on a slanted wall with a bulge and a box in front of it."""

import torch

from confmesh_ns.losses.plain_depth import depth_loss, sensed_depth
from confmesh_ns.losses.planes import planar_depth
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.comparison import tilted_camera
from confmesh_ns.renderer.rendering import DEPTH
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.depth_maps import DepthMap
from confmesh_ns.stereo.sensor import with_sensor_depth

CAMERA = tilted_camera(96, 96)
WALL = 1 / (torch.tensor([0.2, 0.1, 0.5])[:, None, None] * CAMERA.rays()).sum(dim=0)
BULGE, BOX = (slice(20, 32), slice(20, 32)), (slice(60, 70), slice(60, 70))


def sheet_of_the_wall(device):
    image, blank = torch.zeros(DEPTH + 1, 96, 96), torch.zeros(3, 96, 96, device=device)
    image[DEPTH] = WALL
    image[DEPTH][BULGE] *= 0.97
    image[DEPTH][BOX] *= 0.6
    return Worksheet.start(image.to(device), blank, blank, blank, blank[0] + 1)


def test_a_plane_takes_in_a_bulge_and_leaves_what_stands_in_front(device):
    found = planar_depth(sheet_of_the_wall(device), CAMERA, torch.ones(96 * 96, device=device))
    depth, say = (values.view(96, 96).cpu() for values in found)
    torch.testing.assert_close(depth[BULGE], WALL[BULGE], rtol=0.003, atol=0)
    assert say[BULGE].min() > 0.99 and say[BOX].max() == 0


def test_a_sensor_pulls_on_plain_pixels_alone_and_little_on_what_it_has_missed(device):
    sheet, plain = sheet_of_the_wall(device), torch.ones(96, 96, device=device)
    plain[20:26] = 0
    depth_loss(sheet, *sensed_depth(sheet, torch.stack([WALL, torch.ones(96, 96)]), plain.flatten()), 1)
    pulls = -sheet.d_image[DEPTH].view(96, 96)
    assert pulls[22, 22] == 0 and pulls[28, 28] > 10 * pulls[65, 65] > 0


def test_a_sensor_seeds_what_stereo_missed():
    photo = Photo(CAMERA, torch.full((96, 96, 3), 99).byte(), depth=torch.stack([WALL, torch.ones(96, 96)]))
    found = with_sensor_depth(DepthMap(CAMERA, torch.zeros(3, 96, 96), []), photo).depths()
    torch.testing.assert_close(found[4:-4, 4:-4], WALL[4:-4, 4:-4], rtol=0.002, atol=0)
