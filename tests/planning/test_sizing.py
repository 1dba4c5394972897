import numpy as np
import pytest
import torch
import torch.nn.functional as F

from confmesh_ns.demo.scene import orbit, photograph, trace
from confmesh_ns.planning.sizing import gaussian_budget, image_size, step_count
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo
from tests.benchmarks import survey

CPU = torch.device("cpu")


def plan(count, width, detail=1):
    camera = Camera(np.eye(3), np.zeros(3), width, width, width / 2, width * 3 / 8, width, width * 3 // 4)
    trained = camera.within(image_size(CPU, [camera] * count, detail))
    return trained.width, step_count(CPU, [trained] * count, 20)


def test_few_photos_are_trained_larger_and_for_fewer_steps():
    (few_size, few_steps), (many_size, many_steps) = plan(10, 4000), plan(200, 4000)
    assert few_size > 2 * many_size >= 2 * 640
    assert 10 * few_steps < many_steps
    assert plan(10, 4000, detail=2)[0] > 1.3 * few_size
    assert plan(10, 400)[0] == 400


@pytest.mark.parametrize(("width", "noise"), [(480, 0), (480, 3), (1600, 0), (1600, 6)])
def test_plainness_tells_sky_from_texture_at_any_size_and_noise(width, noise):
    small, camera = orbit(1, 240)[0], orbit(1, width)[0]
    colours = F.interpolate(photograph(small).permute(2, 0, 1)[None], (camera.height, width), mode="bicubic")[0]
    grain = noise * torch.randn(colours.shape, generator=torch.Generator().manual_seed(0))
    photo = Photo(camera, (255 * colours + grain).clamp(0, 255).round().byte().permute(1, 2, 0))
    plainness, surface = F.avg_pool2d(photo.plainness.float(), 2).flatten(), trace(small)[2]
    assert plainness[surface].mean() < 0.6 < plainness[~surface].mean()


def test_the_budget_follows_the_surface_and_not_the_number_of_photos():
    def budget(cameras, tracer):
        points = torch.cat([tracer(camera.resized(4, 3))[1] for camera in cameras]).double().numpy()
        return gaussian_budget(CPU, cameras, points[abs(points[:, 2]) < 1], "budget")

    assert budget(orbit(200, 480), trace) == budget(orbit(20, 480), trace)
    assert 2.5 < budget(survey.flight(600, 480), survey.trace) / budget(survey.flight(200, 480), survey.trace) < 3.5
