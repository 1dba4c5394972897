"""What gives a capture its size and place: printed markers, and ground control."""

import cv2
import numpy as np
import pycolmap
import pytest
from PIL import Image
from pyproj import Transformer

from confmesh_ns.capture import Capture, Shot
from confmesh_ns.capture.formats.gcp_list import read_control
from confmesh_ns.demo.scene import orbit
from confmesh_ns.posing.control import on_the_map
from confmesh_ns.posing.markers import metres_per_unit, write_sheet
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import current_report
from tests.benchmarks.survey import flight
from tests.studio.conftest import PLACEMENT

CORNER, METRES = np.array([235_000, 3_811_000, 5.0]), 20


def shot_of(camera, image, path):
    """With its pose in an arbitrary frame."""
    Image.fromarray(image).save(path, quality=90)
    lens, c = [camera.fx, camera.fy, camera.cx, camera.cy], PLACEMENT.camera_from_input(camera)
    lens = pycolmap.Camera(model="PINHOLE", width=c.width, height=c.height, params=lens)
    return Shot.through(lens, path, c.rotation, c.translation)


def photos_of(sheet, folder):
    """The sheet lies on the ground, where a unit is 120 mm."""
    shots, rng = [], np.random.default_rng(0)
    size = 210 / 120 / sheet.shape[1]
    to_ground = np.array([[size, 0, -0.9], [0, -size, 1.2], [0, 0, 1]])
    for k, camera in enumerate(orbit(8, 800)):
        c = camera.resized(2400, 1800)
        lens = np.array([[c.fx, 0, c.cx - 0.5], [0, c.fy, c.cy - 0.5], [0, 0, 1]])
        warp = lens @ np.column_stack([c.rotation[:, :2], c.translation]) @ to_ground
        image = cv2.resize(cv2.warpPerspective(sheet, warp, (2400, 1800), borderValue=120), (800, 600), None, 0, 0, 3)
        image = cv2.GaussianBlur(20 + 0.8 * image, None, 0.7) + rng.normal(0, 2, image.shape)
        shots.append(shot_of(camera, image.astype(np.uint8), folder / f"{k}.jpg"))
    return shots


def test_the_printed_sheet_gives_the_scale_within_half_a_percent(tmp_path):
    write_sheet(tmp_path / "sheet.png")
    sheet = Image.open(tmp_path / "sheet.png")
    assert 25.4 * sheet.width / sheet.info["dpi"][0] == pytest.approx(210, abs=0.01)
    pixels = np.array(sheet.convert("L"))
    found = metres_per_unit(photos_of(pixels, tmp_path), 0.03) * PLACEMENT.scale
    assert found == pytest.approx(0.12, rel=0.005)
    with pytest.raises(InputError, match="no marker is seen"):
        metres_per_unit(photos_of(np.full_like(pixels, 255), tmp_path), 0.03)


def survey(folder, header, to_map=lambda point: point, *, slipped=None, misplaced=None):
    """A capture, and its control as read from a file."""
    cameras, rng, lines = flight(40, 320), np.random.default_rng(0), [header]
    shots = [shot_of(c, np.zeros((240, 320), np.uint8), folder / f"my {k}.jpg") for k, c in enumerate(cameras)]
    for name, point in enumerate(rng.uniform((0, 0, -0.3), (2, 6, 0.3), (7, 3))):
        place = " ".join(map(str, to_map(CORNER + METRES * point + 15 * (name == misplaced))))
        seen = [(k, pixel) for k, camera in enumerate(cameras) for pixel in camera.project(point[None])[1]]
        for n, (k, pixel) in enumerate(seen):
            x, y = pixel - 0.5 + 40 * (name == slipped and not n)
            lines.append(f"{place} {x} {y} my {k}.jpg gcp{name}")
    (folder / "gcp_list.txt").write_text("\r\n".join(lines), "utf-8-sig")
    return Capture(shots), read_control(folder / "gcp_list.txt")


def in_degrees(point):
    return Transformer.from_crs(32611, 4326, always_xy=True).transform(*point)


@pytest.mark.parametrize("header", [("WGS84 UTM 11N",), ("EPSG:32611",), ("EPSG:4326", in_degrees)])
def test_ground_control_puts_a_capture_on_its_map_and_names_what_is_wrong(header, tmp_path):
    capture = on_the_map(*survey(tmp_path, *header, slipped=2, misplaced=5))
    true = [CORNER + METRES * camera.centre for camera in flight(40, 320)]
    np.testing.assert_allclose([camera.centre for camera in capture.cameras], true, rtol=0, atol=0.01)
    assert capture.world.crs == "EPSG:32611"
    first, second = current_report().warnings
    assert "the mark of gcp2 in my " in first and "gcp5 is left out" in second
    assert [np.linalg.norm(point["held_out"]) < 0.01 for point in current_report().control.values()] == [True] * 6


def test_control_with_east_and_north_swapped_is_refused(tmp_path):
    with pytest.raises(InputError, match="East comes before north"):
        on_the_map(*survey(tmp_path, "EPSG:32611", lambda point: point[[1, 0, 2]]))
