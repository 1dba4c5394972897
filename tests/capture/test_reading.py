import json
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame, Shot, read_capture
from confmesh_ns.capture.pixels import load_photo
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.system.errors import InputError

CAMERAS = orbit(4, 32)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    save_scene(folder, CAMERAS)
    return folder


@pytest.fixture
def scene(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "my scène [1]")


def as_transforms(scene, name="images/{:03d}.jpg", encoding="utf-8", **shared):
    shutil.rmtree(scene / "sparse")
    frames = [
        {
            "file_path": name.format(number),
            "transform_matrix": [*np.column_stack([c.rotation.T * (1, -1, -1), c.centre]).tolist(), [0, 0, 0, 1]],
        }
        for number, c in enumerate(CAMERAS, start=1)
    ]
    lens = shared or {"fl_x": CAMERAS[0].fx, "fl_y": CAMERAS[0].fy, "cx": 16, "cy": 12, "w": 32, "h": 24}
    (scene / "transforms.json").write_text(json.dumps(lens | {"frames": frames}, indent=1), encoding, newline="\r\n")


def as_text(scene):
    pycolmap.Reconstruction(scene / "sparse/0").write_text(scene / "sparse")
    shutil.rmtree(scene / "sparse/0")


def as_tidied_text(scene):
    """Without its empty lines, and with the line ends and the byte order mark that some editors write."""
    as_text(scene)
    for path in (scene / "sparse").iterdir():
        path.write_text("\r".join(filter(str.strip, path.read_text().splitlines())), "utf-8-sig")


def beside_a_stale_model(scene):
    as_transforms(scene)
    save_scene(scene / "colmap", CAMERAS[::-1])


def as_nerf_synthetic(scene):
    as_transforms(scene)
    (scene / "transforms.json").rename(scene / "transforms_train.json")


def cut(name, share):
    def change(scene):
        content = (scene / name).read_bytes()
        (scene / name).write_bytes(content[: int(share * len(content))])

    return change


def with_a_cut_cloud(scene):
    as_transforms(scene, fl_x=30, ply_file_path="points.ply")
    (scene / "points.ply").write_text("ply\nformat binary_little_endian 1.0\nelement vertex 9\nproperty fl")


def under_colmap(scene):
    (scene / "colmap").mkdir()
    (scene / "sparse").rename(scene / "colmap/sparse")


def beside_a_smaller_model(scene):
    (scene / "sparse/0").rename(scene / "sparse/1")
    save_scene(scene / "other", CAMERAS[:2])
    (scene / "other/sparse/0").rename(scene / "sparse/0")


@pytest.mark.parametrize(
    "change",
    [
        lambda scene: None,
        as_text,
        as_tidied_text,
        beside_a_stale_model,
        as_nerf_synthetic,
        under_colmap,
        beside_a_smaller_model,
        as_transforms,
        lambda scene: as_transforms(scene, name=".\\images\\{:03d}", encoding="utf-8-sig"),
        lambda scene: as_transforms(scene, fl_x=str(CAMERAS[0].fx), w="32", h="24.0", k1="0"),
        lambda scene: as_transforms(scene, camera_angle_x=2 * np.arctan(16 / CAMERAS[0].fx)),
    ],
)
def test_every_layout_gives_the_same_cameras(scene, change):
    change(scene)
    shots = read_capture(scene).shots
    assert [shot.path.name for shot in shots] == ["001.jpg", "002.jpg", "003.jpg", "004.jpg"]
    for shot, camera in zip(shots, CAMERAS):
        for name, value in vars(camera).items():
            np.testing.assert_allclose(getattr(shot.camera, name), value, atol=1e-9)


def test_text_and_binary_models_give_the_points_that_pycolmap_reads(scene):
    expected = sorted(
        (*point.xyz, *point.color) for point in pycolmap.Reconstruction(scene / "sparse/0").points3D.values()
    )
    for change in (id, as_tidied_text):
        change(scene)
        capture = read_capture(scene)
        np.testing.assert_allclose(sorted(np.hstack([capture.points, capture.colours]).tolist()), expected)


def test_a_name_in_another_encoding_is_only_a_missing_photo(scene, capsys):
    as_text(scene)
    (listing := scene / "sparse/images.txt").write_bytes(listing.read_bytes().replace(b"002.jpg", b"fa\xe7ade.jpg"))
    assert len(read_capture(scene).shots) == 3
    assert "ade.jpg" in capsys.readouterr().out


def test_the_lists_and_the_applied_scale_of_a_transforms_json_count(scene, capsys):
    names = [f"images/00{number}.jpg" for number in (1, 2, 3, 4)]
    as_transforms(scene, fl_x=30, applied_scale=0.5, train_filenames=names[1:], test_filenames=names[:1])
    shots = read_capture(scene).shots
    assert [shot.held_out for shot in shots] == [True, False, False, False]
    assert "001.jpg" in capsys.readouterr().out
    np.testing.assert_allclose(shots[0].camera.centre, 2 * CAMERAS[0].centre)


def test_a_missing_photo_is_named_and_skipped(scene, capsys):
    (scene / "images/002.jpg").unlink()
    assert len(read_capture(scene).shots) == 3
    assert "002.jpg" in capsys.readouterr().out


@pytest.mark.parametrize(
    "change, cause",
    [
        (shutil.rmtree, "does not exist"),
        (lambda scene: shutil.rmtree(scene / "sparse"), "no poses"),
        (lambda scene: shutil.rmtree(scene / "images"), "no images.*001.jpg"),
        (lambda scene: (scene / "sparse/0/images.bin").unlink(), "cannot be read"),
        (lambda scene: [(scene / f"images/00{n}.jpg").unlink() for n in (1, 2)], "only 2 usable photos"),
        (lambda scene: (as_transforms(scene), (scene / "transforms.json").write_text("{,}")), "not valid JSON.*line 1"),
        *((cut(f"sparse/0/{name}.bin", share), "cut short") for name in ("points3D", "images") for share in (0, 0.5)),
        (with_a_cut_cloud, "points.ply cannot be read"),
        (lambda scene: (as_text(scene), cut("sparse/cameras.txt", 0.5)(scene)), r"cameras.txt"),
        (lambda scene: as_transforms(scene, w=32, h=24), "lacks the entry"),
        (lambda scene: as_transforms(scene, fl_x=float("nan")), "not valid"),
        (lambda scene: as_transforms(scene, fl_x=30, camera_model="FISHEYE624"), "FISHEYE624"),
    ],
)
def test_bad_input_gets_one_line_with_its_cause(scene, change, cause):
    change(scene)
    with pytest.raises(InputError, match=cause) as error:
        read_capture(scene)
    assert "\n" not in str(error.value)


def shot_of(path, model="PINHOLE", distortion=()):
    lens = pycolmap.Camera(model=model, width=200, height=150, params=[170, 160, 90, 80, *distortion])
    return Shot.through(lens, path, np.eye(3), np.zeros(3))


def pattern(rays):
    return 128 + 100 * np.sin(9 * rays[..., 0]) * np.cos(7 * rays[..., 1])


@pytest.mark.parametrize(
    "model, distortion, has_border",
    [
        ("OPENCV", (0.2, -0.05, 0.01, -0.01), True),
        ("FULL_OPENCV", (-0.1, 0.02, 0, 0, 0.01, 0.05, 0, 0), False),
        ("OPENCV_FISHEYE", (0, 0, 0, 0), False),
        ("OPENCV_FISHEYE", (0.05, 0.01, 0, 0.01), False),
    ],
)
def test_undistorted_pixels_agree_with_the_pinhole_camera(model, distortion, has_border, tmp_path):
    shot = shot_of(tmp_path / "a.png", model, distortion)
    pixels = np.stack(np.meshgrid(np.arange(200), np.arange(150)), axis=2).reshape(-1, 2) + 0.5
    Image.fromarray(pattern(shot.lens.cam_from_img(pixels)).reshape(150, 200).round().astype("u1")).save(shot.path)
    photo = load_photo(replace(shot, camera=shot.camera.shrunk(1.7)))
    errors = abs(photo.pixels[..., 0].numpy() - pattern(photo.camera.rays().permute(1, 2, 0).numpy()))
    assert (photo.valid is not None) == has_border
    assert np.quantile(errors[photo.valid[..., 0]] if has_border else errors, 0.98) < 2


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_every_png_mode_gives_the_same_picture(mode, tmp_path):
    grey = np.tile(np.arange(200, dtype="u1"), (150, 1))
    image = Image.fromarray(grey.astype("u2") * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.png")
    assert (load_photo(shot_of(tmp_path / "a.png")).pixels.numpy() == grey[..., None]).all()


def test_a_photo_of_another_shape_or_a_broken_one_is_named(tmp_path):
    Image.new("RGB", (150, 200)).save(tmp_path / "turned.jpg")
    (tmp_path / "broken.jpg").write_bytes((tmp_path / "turned.jpg").read_bytes()[:100])
    for name, cause in (("turned.jpg", "is 150×200"), ("broken.jpg", "cannot be read")):
        with pytest.raises(InputError, match=f"{name} {cause}"):
            load_photo(shot_of(tmp_path / name))


@pytest.mark.parametrize("seed", range(5))
def test_the_trained_frame_is_upright_and_of_one_size_wherever_the_input_lies(clean, seed):
    capture, rng = read_capture(clean), np.random.default_rng(seed)
    move = Frame(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 1e6, 3), 10 ** rng.uniform(-2, 2))
    shots = [replace(shot, camera=move.camera_from_input(shot.camera)) for shot in capture.shots]
    moved = replace(capture, shots=shots, points=move.from_input(capture.points))
    frame = Frame.around(moved)
    trained, expected = frame.from_input(moved.points), Frame.around(capture).from_input(capture.points)
    np.testing.assert_allclose(trained[:, 2], expected[:, 2], atol=1e-6)
    np.testing.assert_allclose(move.to_input(frame.to_input(trained)), capture.points, atol=1e-6)


def test_a_text_model_may_name_photos_with_spaces(scene):
    as_text(scene)
    listing = scene / "sparse/images.txt"
    listing.write_bytes(listing.read_bytes().replace(b" 00", " IMG é 0".encode()).replace(b"\n", b"\r\n"))
    for path in list((scene / "images").iterdir()):
        path.rename(path.with_name(f"IMG é {path.name[1:]}"))
    assert [shot.path.name for shot in read_capture(scene).shots] == [f"IMG é 0{n}.jpg" for n in (1, 2, 3, 4)]


def test_masks_come_from_their_folder_or_from_transforms_json(scene):
    (scene / "masks").mkdir()
    (scene / "masks/002.png").touch()
    assert [shot.mask for shot in read_capture(scene).shots] == [None, scene / "masks/002.png", None, None]
    as_transforms(scene, fl_x=30, mask_path="masks\\002")
    assert {shot.mask for shot in read_capture(scene).shots} == {scene / "masks/002.png"}


def test_poses_from_one_spot_are_refused(tmp_path):
    camera = CAMERAS[0]
    save_scene(tmp_path, [replace(camera, translation=camera.translation + 1e-3 * k) for k in range(3)])
    with pytest.raises(InputError, match="from the same place"):
        read_capture(tmp_path)
