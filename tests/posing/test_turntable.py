from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from confmesh_ns.demo.scene import mottle, orbit, photograph, trace
from confmesh_ns.posing.turntable import turntable_masks
from tests.benchmarks import survey
from tests.posing.test_find import turned


def saved(images, folder):
    paths = [folder / f"{k:02d}.jpg" for k in range(len(images))]
    for image, path in zip(images, paths):
        Image.fromarray((255 * image).round().astype(np.uint8)).save(path, quality=95)
    return paths


@pytest.mark.parametrize("cluttered", [False, True])
def test_what_stays_still_behind_a_turntable_is_masked(cluttered, tmp_path):
    first = orbit(1, 200)[0]
    first = replace(first, fx=150, fy=150)
    turns = Rotation.from_euler("z", np.arange(0, 360, 20)[:, None], degrees=True).as_matrix()
    cameras = [replace(first, rotation=first.rotation @ turn) for turn in turns]
    clutter = mottle(first.rays().flatten(1).T, (30, 90)).view(150, 200, 3).numpy()
    backdrop = (0.1, 0.15, 0.5) * (1.6 * clutter if cluttered else 1)
    subjects = np.array([trace(camera)[2].view(150, 200) for camera in cameras])
    images = [np.where(hit[..., None], photograph(camera).numpy(), backdrop) for camera, hit in zip(cameras, subjects)]
    masks = np.array([Image.open(path) for path in turntable_masks(saved(images, tmp_path), tmp_path / "masks")])
    assert masks[subjects].mean() > 0.85
    assert masks[~subjects].mean() < 0.03


def test_a_camera_that_moves_or_pans_gets_no_masks(tmp_path):
    flown = survey.flight(10, 160)
    for cameras in (flown, [turned(flown[0], (0, 3 * k, 0)) for k in range(10)]):
        paths = saved([survey.photograph(camera).numpy() for camera in cameras], tmp_path)
        assert turntable_masks(paths, tmp_path / "masks") == [None] * 10
