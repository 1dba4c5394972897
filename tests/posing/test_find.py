from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap
import pytest
import torch
from PIL import Image
from PIL.TiffImagePlugin import IFDRational
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.capture.reading import read_saved
from confmesh_ns.capture.up import estimate_up
from confmesh_ns.demo.scene import orbit
from confmesh_ns.posing import mapping
from confmesh_ns.posing.features import exif_focal
from confmesh_ns.posing.find import find_poses
from confmesh_ns.posing.gps import place_on_earth, read_position
from confmesh_ns.posing.mapping import report
from confmesh_ns.posing.pairs import choose_pairs
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import reporting
from tests.benchmarks.survey import flight, photograph

CAMERAS = [camera for index, camera in enumerate(flight(30, 320)) if index % 10 < 3]
METRES = 20
"""In a unit of the generated survey."""
LATITUDE, LONGITUDE = -33.9, -70.6


def image_of(camera):
    return Image.fromarray((255 * photograph(camera)).byte().numpy())


def position(east, north, up):
    return LATITUDE + north / 110_920, LONGITUDE + east / 92_490, up


def exif_of(camera, orientation):
    def parts(degrees):
        minutes, seconds = divmod(degrees * 3600, 60)
        return *divmod(minutes, 60), seconds

    exif, (latitude, longitude, altitude) = Image.Exif(), position(*METRES * camera.centre)
    exif[274], exif[34665] = orientation, {41989: 38}
    exif[34853] = {1: "S", 2: parts(-latitude), 3: "W", 4: parts(-longitude), 6: altitude}
    return exif.tobytes()


def test_a_phones_folder_is_posed_in_metres_once_and_left_as_it_was(tmp_path, capsys):
    (folder := tmp_path / "my photos").mkdir()
    for number, camera in enumerate(CAMERAS):
        image = image_of(camera).rotate(90 * (number % 2), expand=True)
        name = f"façade {number}.{'heic' if number == 4 else 'JPG'}"
        image.save(folder / name, exif=exif_of(camera, 6 if number % 2 else 1), quality=95)
    (folder / "cut.jpg").write_bytes((folder / "façade 0.JPG").read_bytes()[:5000])
    Image.new("RGB", (320, 240)).save(folder / "lens cap.jpg")
    (folder / "._façade 0.JPG").touch()
    before = sorted(folder.rglob("*"))

    saved = find_poses(folder, tmp_path / "cache")
    said = capsys.readouterr().out
    assert all(part in said for part in ("cut.jpg", "lens cap.jpg", "Posed 9 of 10 photos", "reprojection error"))
    assert sorted(folder.rglob("*")) == before
    capture, _ = read_saved(folder.rename(tmp_path / "moved"), saved)
    found, true = np.array([s.camera.centre for s in capture.shots]), METRES * np.array([c.centre for c in CAMERAS])
    np.testing.assert_allclose(found - found[0], true - true[0], atol=1)
    assert (abs(np.subtract(position(*true[0] - found[0]), capture.world.gps_origin)) < (1e-5, 1e-5, 0.5)).all()
    assert np.median(found[0, 2] - capture.points[:, 2]) == pytest.approx(true[0, 2], rel=0.1)

    with reporting() as again:
        assert find_poses(tmp_path / "moved", tmp_path / "cache") == saved
    assert [Path(name).name for name in again.left_out] == ["cut.jpg", "lens cap.jpg"]
    assert (again.photos_found, capture.world.metres_from) == (11, "GPS")
    assert "Using the poses" in capsys.readouterr().out
    (tmp_path / "moved/façade 0.JPG").unlink()
    assert find_poses(tmp_path / "moved", tmp_path / "cache") != saved


def test_a_calibration_that_leads_to_no_model_is_tried_again_from_the_matches(tmp_path, monkeypatch):
    usual, given = pycolmap.calibrate_view_graph, []

    def spoiling_the_first(database, options):
        usual(database, options)
        given.append(options.random_seed)
        if len(given) == 1:
            with pycolmap.Database.open(database) as opened:
                opened.clear_two_view_geometries()

    monkeypatch.setattr(pycolmap, "calibrate_view_graph", spoiling_the_first)
    for number, camera in enumerate(CAMERAS):
        image_of(camera).save(tmp_path / f"{number}.jpg", quality=95)
    assert len(read_saved(tmp_path, find_poses(tmp_path, tmp_path / "outputs"))[0].shots) == len(CAMERAS)
    assert given == [0, 1]


def test_photos_that_global_mapping_leaves_out_are_added(tmp_path, monkeypatch):
    whole = mapping._largest_model

    def without_the_last_line(*arguments, **options):
        model = whole(*arguments, **options)
        for image in [image for image in model.images.values() if image.name >= "000006"]:
            model.deregister_frame(image.frame_id)
        return model

    monkeypatch.setattr(mapping, "_largest_model", without_the_last_line)
    for number, camera in enumerate(CAMERAS):
        image_of(camera).save(tmp_path / f"{number}.jpg", exif=exif_of(camera, 1), quality=95)
    found = np.array(
        [shot.camera.centre for shot in read_saved(tmp_path, find_poses(tmp_path, tmp_path / "outputs"))[0].shots]
    )
    np.testing.assert_allclose(
        found - found[0], METRES * np.array([c.centre - CAMERAS[0].centre for c in CAMERAS]), atol=1
    )


def turned(camera, degrees):
    rotation = Rotation.from_rotvec(degrees, degrees=True).as_matrix() @ camera.rotation
    return replace(camera, rotation=rotation, translation=-rotation @ camera.centre)


@pytest.mark.parametrize(
    "cameras, cause",
    [
        ([], "no images"),
        (CAMERAS[:2], "only 2 usable photos"),
        (flight(500, 320)[::100], "do not overlap"),
        ([turned(CAMERAS[0], (x, y, 0)) for x in (-6, 6) for y in (-10, 0, 10)], "turns on the spot"),
    ],
)
def test_photos_that_cannot_give_a_mesh_get_the_reason(cameras, cause, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number, camera in enumerate(cameras):
        image_of(camera).save(folder / f"{number}.jpg", quality=95)
    with pytest.raises(InputError, match=cause):
        find_poses(folder, tmp_path / "cache")


def test_poses_that_too_few_points_hold_are_refused_or_left_out():
    import pycolmap

    def model(points):
        return pycolmap.synthesize_dataset(
            pycolmap.SyntheticDatasetOptions(num_rigs=1, num_frames_per_rig=6, num_points3D=points)
        )

    with pytest.raises(InputError, match="shares only 40 points"):
        mapping._firm_part(model(40))
    weak = model(100)
    for index in weak.image(1).get_observation_point2D_idxs()[10:]:
        weak.delete_observation(1, index)
    assert sorted(mapping._firm_part(weak).reg_image_ids()) == [2, 3, 4, 5, 6]


def test_an_implausible_lens_is_warned_of(tmp_path, capsys):
    import pycolmap

    from confmesh_ns.demo.folder import save_scene

    for focal, warned in ((35, False), (3, True)):
        save_scene(tmp_path, [replace(camera, fx=focal, fy=focal) for camera in orbit(3, 32)])
        report(pycolmap.Reconstruction(tmp_path / "sparse/0"), 3)
        assert ("implausible" in capsys.readouterr().out) == warned


def test_pairs_grow_with_the_set_and_close_a_loop():
    angles = torch.linspace(0, 2 * torch.pi, 1001)[:-1]
    pairs = choose_pairs(torch.stack([angles.cos(), angles.sin()], dim=1), range(1, 13), (1, 2))
    assert len(pairs) < 15 * len(angles)
    assert (0, 999) in pairs


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["outlier", "line", "no heights", "jitter", "step in altitude", "mirrored"])
def test_gps_gives_metres_and_up_only_when_it_can(kind, seed):
    rng = np.random.default_rng(seed)
    cameras = (
        [replace(CAMERAS[0], translation=np.array([0, 0.7 * k, 3])) for k in range(20)]
        if kind == "line"
        else flight(40, 32)
    )
    true = (0.2 if kind == "jitter" else METRES) * np.array([camera.centre for camera in cameras])
    tags = true + rng.normal(0, 4 if kind == "jitter" else 0.5, true.shape)
    tags[3] += 5000 * (kind == "outlier")
    tags[:, 2] *= np.nan if kind == "no heights" else 1
    move = Frame(Rotation.random(random_state=rng).as_matrix(), rng.normal(size=3), 3)
    tags[len(tags) // 2 :, 2] += 10 * (kind == "step in altitude")
    tags[:, 0] *= -1 if kind == "mirrored" else 1
    moved = [move.camera_from_input(c) for c in cameras]
    with reporting() as report:
        placed = place_on_earth(moved, [position(*tag) for tag in tags], estimate_up(moved))
    causes = {"jitter": "too rough", "mirrored": "mirror", "step in altitude": "altitudes are not used"}
    assert [causes[kind] in warning for warning in report.warnings] == [True] * (kind in causes)
    if kind in ("jitter", "mirrored"):
        assert placed is None
    else:
        assert placed[0].scale * move.scale == pytest.approx(METRES, rel=0.01)
        np.testing.assert_allclose(placed[0].rotation @ move.rotation, np.eye(3), atol=0.03)


@pytest.mark.parametrize(
    "details, focal",
    [
        ({41989: 36}, 1),
        ({37386: IFDRational(18), 41486: IFDRational(6000 * 254, 225), 41488: 2, 40962: 6000, 40963: 4000}, 0.8),
        ({37386: 18.0, 41486: 1500 / 2.25, 41488: 3}, 0.8),
        ({37386: 18.0, 41486: IFDRational(0, 0)}, None),
        ({37386: 18.0, 41486: 72.0}, None),
    ],
)
def test_the_focal_length_comes_from_either_kind_of_exif(details, focal):
    assert exif_focal(details, (1500, 1000)) == pytest.approx(focal)


@pytest.mark.parametrize("reference, altitude", [(0, 20), (b"\1", -20), (2, 20), (3, -20)])
def test_altitudes_below_the_sea_or_the_ellipsoid_are_negative(reference, altitude):
    (exif := Image.Exif())[34853] = {1: "N", 2: (1, 0, 0), 3: "E", 4: (2, 0, 0), 5: reference, 6: 20}
    (read := Image.Exif()).load(exif.tobytes())
    assert read_position(read) == (1, 2, altitude)


def test_photos_that_hang_on_by_one_photo_are_not_part_of_the_rigid_group():
    def group(*tracks):
        marks = np.array([np.isin(np.arange(8), track) for track in tracks]).repeat(30, axis=0).T
        return np.flatnonzero(mapping.largest_rigid_group(csr_array(marks.astype(int)))).tolist()

    chain, hanging = [(3, 4, 5), (4, 5, 6), (5, 6, 7)], [(0, 1, 2), (0, 1, 2), (1, 2, 3)]
    assert group(*chain, *hanging) == [3, 4, 5, 6, 7]
    assert group(*chain, *hanging, (2, 3, 4)) == list(range(8))
