from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.capture.reading import read_framed
from confmesh_ns.demo.scene import orbit
from confmesh_ns.posing import find_poses, mapping
from confmesh_ns.posing.gps import place_on_earth
from confmesh_ns.posing.mapping import report
from confmesh_ns.posing.pairs import choose_pairs
from confmesh_ns.posing.video import extract_frames
from confmesh_ns.system.errors import InputError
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
    capture, _ = read_framed(folder.rename(tmp_path / "moved"), saved)
    found, true = np.array([s.camera.centre for s in capture.shots]), METRES * np.array([c.centre for c in CAMERAS])
    np.testing.assert_allclose(found - found[0], true - true[0], atol=1)
    assert (abs(np.subtract(position(*true[0] - found[0]), capture.gps_origin)) < (1e-5, 1e-5, 0.5)).all()
    assert np.median(found[0, 2] - capture.points[:, 2]) == pytest.approx(true[0, 2], rel=0.1)

    assert find_poses(tmp_path / "moved", tmp_path / "cache") == saved
    assert "Using the poses" in capsys.readouterr().out
    (tmp_path / "moved/façade 0.JPG").unlink()
    assert find_poses(tmp_path / "moved", tmp_path / "cache") != saved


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
        [shot.camera.centre for shot in read_framed(tmp_path, find_poses(tmp_path, tmp_path / "outputs"))[0].shots]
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


def test_an_implausible_lens_is_warned_of(tmp_path, capsys):
    import pycolmap

    from confmesh_ns.demo.folder import save_scene

    for focal, warned in ((35, False), (3, True)):
        save_scene(tmp_path, [replace(camera, fx=focal, fy=focal) for camera in orbit(3, 32)])
        report(pycolmap.Reconstruction(tmp_path / "sparse/0"), 3)
        assert ("implausible" in capsys.readouterr().out) == warned


def test_pairs_grow_with_the_set_and_close_a_loop():
    angles = torch.linspace(0, 2 * torch.pi, 1001)[:-1]
    pairs = choose_pairs(torch.stack([angles.cos(), angles.sin()], dim=1))
    assert len(pairs) < 15 * len(angles)
    assert (0, 999) in pairs


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["outlier", "line", "no heights", "jitter"])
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
    placed = place_on_earth([move.camera_from_input(c) for c in cameras], [position(*tag) for tag in tags])
    if kind == "jitter":
        assert placed is None
    else:
        assert placed[0].scale * move.scale == pytest.approx(METRES, rel=0.01)
        np.testing.assert_allclose(placed[0].rotation @ move.rotation, np.eye(3), atol=0.03)


def test_a_rotated_10_bit_video_gives_sharp_upright_well_spaced_frames(tmp_path):
    ground = image_of(replace(CAMERAS[0], width=800, cx=400))
    shifts = np.concatenate([np.arange(0, 240, 2), np.full(200, 240), np.arange(240, 480, 2)])
    with av.open(tmp_path / "clip.mov", "w") as container:
        stream = container.add_stream("libx264", 30, options={"crf": "10", "preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 240, 320, "yuv420p10le"
        stream.set_display_rotation(-90)
        for number, shift in enumerate(shifts):
            image = ground.crop((shift, 0, shift + 320, 240)).filter(ImageFilter.GaussianBlur(2 * (number % 3 > 0)))
            container.mux(stream.encode(av.VideoFrame.from_image(image.rotate(90, expand=True))))
        container.mux(stream.encode())
    paths = extract_frames(tmp_path / "clip.mov", tmp_path / "frames")
    numbers = np.array([int(path.stem[-6:]) for path in paths])
    assert not (numbers % 3).any()
    assert np.diff(shifts[numbers]).max() < 40
    assert np.mean(shifts[numbers] == 240) < 0.2
    first = shifts[numbers[0]]
    assert abs(np.asarray(Image.open(paths[0]), int) - ground.crop((first, 0, first + 320, 240))).mean() < 6

    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(InputError, match="cannot be read as a video"):
        find_poses(tmp_path / "notes.mp4", tmp_path / "cache")
