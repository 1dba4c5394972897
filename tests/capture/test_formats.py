"""Folders as phone apps and photogrammetry tools save them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pyproj import Transformer
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import read_capture
from confmesh_ns.capture.lenses import brown_lens
from confmesh_ns.capture.pixels import load_photo
from confmesh_ns.demo.scene import orbit
from confmesh_ns.system.errors import InputError

W, H, F, CX, CY = 80, 60, 70.0, 43.0, 28.0
CAMERAS = [replace(camera, fx=F, fy=F, cx=CX, cy=CY) for camera in orbit(4, W)]
LATITUDE, LONGITUDE = 60.0, 11.9


def to_world(camera, flip=(1, -1, -1)):
    return np.vstack([np.column_stack([camera.rotation.T * flip, camera.centre]), (0, 0, 0, 1)])


def write(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.new("RGB", (W, H), "grey").save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def words(values):
    return " ".join(map(str, np.ravel(values)))


def scanner_app(folder):
    for k, camera in enumerate(CAMERAS):
        frame = {
            "cameraPoseARFrame": to_world(camera).ravel().tolist(),
            "intrinsics": [F, 0, CX - 0.5, 0, F, CY - 0.5, 0, 0, 1],
            "projectionMatrix": np.diag([2 * F / W, 2 * F / H, -1, 0]).ravel().tolist(),
        }
        write(folder / f"frame_{2 * k:05d}.jpg"), write(folder / f"frame_{2 * k + 1:05d}.json", frame)
        Image.fromarray(np.full((15, 20), 1500, "u2")).save(folder / f"depth_{2 * k:05d}.png")
        Image.fromarray(np.arange(3, dtype="u1").repeat(100).reshape(15, 20)).save(folder / f"conf_{2 * k:05d}.png")
        last = write(folder / f"frame_{2 * k:05d}.json", frame)
    return last


def polycam(folder):
    for k, camera in enumerate(CAMERAS):
        frame = {f"t_{row}{column}": value for (row, column), value in np.ndenumerate(to_world(camera)[:3])}
        frame |= {"fx": F, "fy": F, "cx": CX, "cy": CY, "width": W, "height": H}
        write(folder / f"keyframes/cameras/{98 + k}.json", frame | {"t_03": 9})
        write(folder / f"keyframes/corrected_images/{98 + k}.jpg")
        last = write(folder / f"keyframes/corrected_cameras/{98 + k}.json", frame)
    return last


def record3d(folder, cameras=CAMERAS):
    poses = [[*Rotation.from_matrix(to_world(c)[:3, :3]).as_quat(), *c.centre] for c in cameras]
    for k in range(len(cameras)):
        write(folder / f"rgb/{k}.jpg")
    return write(folder / "metadata.json", {"poses": poses, "K": [F, 0, 0, 0, F, 0, CX, CY, 1], "w": W, "h": H})


def realitycapture(folder):
    lines = ["\ufeff#name,x,y,alt,heading,pitch,roll,f,px,py,k1,k2,k3,k4,t1,t2"]
    for k, camera in enumerate(CAMERAS):
        angles = Rotation.from_matrix(to_world(camera)[:3, :3]).as_euler("ZXY", degrees=True) * (-1, 1, 1)
        numbers = *camera.centre, *angles, 36 * F / W, CX / W - 0.5, (CY - H / 2) / W, *[0] * 6
        lines.append(",".join([write(folder / f"images/IMG {k}.JPG").name, *map(str, numbers)]))
    return write(folder / "my cameras.csv", "\r\n".join(lines))


def metashape(folder, transform=None, reference="LOCAL_CS[]"):
    """Its own frame is half the size of the reference's."""
    cameras = '<camera id="9" sensor_id="0" label="not aligned"/>'
    for k, camera in enumerate(CAMERAS):
        pose = to_world(camera, 1)
        pose[:3, 3] /= 2
        label = write(folder / f"photos/v1.{k}.jpg").stem
        cameras += (
            f'<camera sensor_id="0" component_id="0" label="{label}"><transform>{words(pose)}</transform></camera>'
        )
    rotation, translation = transform or (np.eye(3), np.zeros(3))
    return write(
        folder / "export.xml",
        f"""<?xml version="1.0"?><document version="2.0.0"><chunk><sensors><sensor id="0" type="frame">
        <resolution width="{W}" height="{H}"/><calibration class="initial"><f>1</f></calibration>
        <calibration class="adjusted"><f>{F}</f><cx>{CX - W / 2}</cx><cy>{CY - H / 2}</cy></calibration>
        </sensor></sensors><components><component id="0"><transform><rotation>{words(rotation)}</rotation>
        <translation>{words(translation)}</translation><scale>2</scale></transform></component></components>
        <cameras><group>{cameras}</group></cameras><reference>{reference}</reference></chunk></document>""",
    )


def opensfm(folder, tags=None):
    shots = {
        write(folder / f"images/{k}.jpg").name: {
            "rotation": Rotation.from_matrix(camera.rotation).as_rotvec().tolist(),
            "translation": camera.translation.tolist(),
            "camera": "one",
            "gps_position": (camera.centre if tags is None else tags[k]).tolist(),
        }
        for k, camera in enumerate(CAMERAS)
    }
    lens = {"focal_x": F / W, "focal_y": F / W, "c_x": CX / W - 0.5, "c_y": (CY - H / 2) / W}
    model = {
        "cameras": {"one": lens | {"projection_type": "brown", "width": W, "height": H}},
        "shots": shots,
        "reference_lla": {"latitude": LATITUDE, "longitude": LONGITUDE, "altitude": 0},
    }
    return write(folder / "opensfm/reconstruction.json", [model | {"shots": {}}, model])


WRITERS = scanner_app, polycam, record3d, realitycapture, metashape, opensfm


def assert_poses(capture, offset=0):
    assert len(capture.shots) == len(CAMERAS)
    for found, true in zip(capture.cameras, CAMERAS):
        np.testing.assert_allclose(found.rotation, true.rotation, atol=1e-5)
        np.testing.assert_allclose(found.centre - offset, true.centre, atol=1e-4)
        assert (found.fx, found.fy, found.cx, found.cy, found.width, found.height) == pytest.approx(
            (F, F, CX, CY, W, H)
        )


@pytest.mark.parametrize("writer", WRITERS)
def test_each_format_is_found_and_gives_the_true_cameras(writer, tmp_path):
    writer(tmp_path)
    assert_poses(capture := read_capture(tmp_path))
    assert bool(capture.world.metres_from) == (writer not in (realitycapture, metashape))


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:-25], lambda text: text.replace("70.0", "x").replace("31.5", "x").replace("0.875", "x")],
)
def test_a_damaged_file_gets_one_line_that_names_it(writer, damage, tmp_path):
    path = writer(tmp_path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError) as error:
        read_capture(tmp_path)
    assert str(path) in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize("writer", [polycam, record3d, realitycapture, metashape])
def test_nerfstudios_converters_turn_the_cameras_alike(writer, tmp_path):
    """They are another reading of each format than the one that our reader and this writer share."""
    from nerfstudio.process_data import metashape_utils, polycam_utils, realitycapture_utils, record3d_utils

    path = writer(tmp_path)
    photos = [shot.path for shot in read_capture(tmp_path).shots]
    if writer is polycam:
        polycam_utils.polycam_to_json(photos, [], None, path.parent, tmp_path)
    elif writer is record3d:
        record3d_utils.record3d_to_json(photos, path, tmp_path, np.arange(4))
    elif writer is realitycapture:
        path.write_text(path.read_text("utf-8-sig"))
        realitycapture_utils.realitycapture_to_json({p.stem: p for p in photos}, path, None, tmp_path)
    else:
        metashape_utils.metashape_to_json({p.stem: p for p in photos}, path, tmp_path)
    frames = json.loads((tmp_path / "transforms.json").read_text())["frames"]
    theirs, ours = np.array([frame["transform_matrix"] for frame in frames]), np.array(list(map(to_world, CAMERAS)))
    np.testing.assert_allclose(*((np.linalg.inv(poses[0]) @ poses)[:, :3, :3] for poses in (theirs, ours)), atol=1e-5)


def test_a_phones_depth_comes_with_its_confidence_and_a_black_border_does_not_count(tmp_path):
    scanner_app(tmp_path / "a"), polycam(tmp_path / "b")
    depth = load_photo(read_capture(tmp_path / "a").shots[0]).depth
    assert depth[:, ::5, 10].tolist() == [[0, 1.5, 1.5], [0, 0.5, 1]]
    assert load_photo(read_capture(tmp_path / "b").shots[0]).valid.sum() == (W - 30) * (H - 30)


def test_a_recording_is_thinned(tmp_path):
    record3d(tmp_path, orbit(1, W) * 60 + CAMERAS[1:2] * 60 + CAMERAS[2:])
    assert [shot.path.stem for shot in read_capture(tmp_path).shots] == ["0", "60", "120", "121"]


def test_a_georeferenced_metashape_chunk_is_east_north_and_up(tmp_path):
    geocentric = Transformer.from_crs("EPSG:4979", "EPSG:4978").transform
    origin = np.array(geocentric(LATITUDE, LONGITUDE, 50))
    axes = (
        np.array(
            [
                geocentric(*np.add((LATITUDE, LONGITUDE, 50), 1e-4 * step))
                for step in np.eye(3)[[1, 0, 2]] * [[1], [1], [1e4]]
            ]
        )
        - origin
    )
    metashape(tmp_path, (axes.T / np.linalg.norm(axes, axis=1), origin), 'GEOGCS["WGS 84"]')
    capture, middle = read_capture(tmp_path), np.mean([camera.centre for camera in CAMERAS], axis=0)
    assert_poses(capture, -middle)
    assert capture.world.gps_origin == pytest.approx((LATITUDE, LONGITUDE, 50 + middle[2]), abs=1e-4)


def test_opendronemaps_utm_is_told_from_opensfms_own_frame(tmp_path):
    opensfm(tmp_path)
    assert read_capture(tmp_path).world.gps_origin == (LATITUDE, LONGITUDE, 0)
    # Here the grid's north is 2.5° east of the true one.
    opensfm(tmp_path, Rotation.from_euler("z", -2.5, degrees=True).apply([camera.centre for camera in CAMERAS]))
    capture = read_capture(tmp_path)
    assert capture.world.crs == "EPSG:32632"
    assert_poses(capture, (*Transformer.from_crs("EPSG:4326", "EPSG:32632").transform(LATITUDE, LONGITUDE), 0))


def test_a_fourth_radial_term_is_followed():
    radial, slopes = (-0.1, 0.2, -0.3, 0.15), np.linspace(0, 0.7, 20)
    found = brown_lens((4000, 3000), (3500, 3500, 0, 0), radial).img_from_cam(np.outer(slopes, (1, 0, 0)) + (0, 0, 1))
    np.testing.assert_allclose(found[:, 0], 3500 * slopes * np.polyval([*radial[::-1], 1], slopes**2), atol=0.01)
