"""Photos and masks as people save them."""

import struct
from dataclasses import replace

import numpy as np
import psutil
import pycolmap
import pytest
import torch
from PIL import Image, ImageCms, ImageOps

from confmesh_ns.capture import Shot, images, listing
from confmesh_ns.capture.masks import find_masks
from confmesh_ns.capture.pixels import load_photo, read_each
from confmesh_ns.demo.scene import orbit
from confmesh_ns.planning import limits
from confmesh_ns.system.errors import InputError

Y, X = np.mgrid[:48, :64]
PICTURE = np.stack([3 * X, 4 * Y, 200 - X - Y], axis=2).astype(np.uint8)
MASK = (X > 20) | (Y > 30)


def shot_of(path, size=(64, 48), model="PINHOLE", distortion=(), **more):
    params = [50, 50, size[0] / 2, size[1] / 2, *distortion]
    lens = pycolmap.Camera(model=model, width=size[0], height=size[1], params=params)
    return Shot.through(lens, path, np.eye(3), np.zeros(3), **more)


def assert_shows(photo, picture):
    assert abs(photo.pixels.numpy().astype(int) - picture).mean() < 2


def save_turned(path, orientation):
    """Stores PICTURE, and returns a function that turns an array as a viewer would turn that file."""
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(PICTURE).save(path, exif=exif.tobytes(), quality=98)

    def shown(array):
        (image := Image.fromarray(array)).getexif()[274] = orientation
        return np.asarray(ImageOps.exif_transpose(image))

    return shown


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tif"])
def test_a_photo_that_we_pose_is_upright_with_its_mask(orientation, suffix, tmp_path):
    shown = save_turned(path := tmp_path / f"a.{suffix}", orientation)
    Image.fromarray(shown(MASK)).save(mask := tmp_path / "mask.png")
    photo = load_photo(shot_of(path, shown(MASK).shape[::-1], upright=True, mask=mask))
    assert_shows(photo, shown(PICTURE))
    assert (photo.valid[..., 0].numpy() == shown(MASK)).all()


@pytest.mark.parametrize("orientation, mask_as_shown", [(3, False), (6, False), (8, False), (6, True), (8, True)])
def test_a_photo_that_comes_posed_keeps_its_stored_order(orientation, mask_as_shown, tmp_path):
    shown = save_turned(path := tmp_path / "a.jpg", orientation)
    Image.fromarray(shown(MASK) if mask_as_shown else MASK).save(mask := tmp_path / "mask.png")
    photo = load_photo(shot_of(path, mask=mask))
    assert_shows(photo, PICTURE)
    assert (photo.valid[..., 0].numpy() == MASK).all()


@pytest.mark.parametrize(
    "name, mode", [("a.jpg", "CMYK"), ("a.heic", "RGB"), ("a.tif", "RGB"), ("misnamed.png", "RGB")]
)
def test_other_encodings_give_the_same_picture(name, mode, tmp_path):
    Image.fromarray(PICTURE).convert(mode).save(
        tmp_path / name, "JPEG" if "png" in name else None, **({} if "tif" in name else {"quality": 98})
    )
    assert_shows(load_photo(shot_of(tmp_path / name)), PICTURE)


def display_p3():
    """sRGB's ICC profile with the wider primaries in its place."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65_536 * value) for value in xyz))
    return bytes(profile)


@pytest.mark.parametrize(
    "name, mode, tags",
    [
        ("a.jpg", "RGB", {"icc_profile": display_p3()}),
        ("a.png", "RGBA", {"icc_profile": display_p3()}),
        ("a.heic", "RGB", {"icc_profile": display_p3()}),
        ("a.heic", "RGB", {"color_primaries": 12, "transfer_characteristics": 13}),
    ],
)
def test_display_p3_becomes_srgb(name, mode, tags, tmp_path):
    Image.new(mode, (64, 48), (186, 71, 50)).save(tmp_path / name, quality=98, **tags)
    limit = 3 if "icc_profile" in tags else 4  # PyAV converts by way of a table.
    assert abs(load_photo(shot_of(tmp_path / name)).pixels.numpy() - (200, 60, 40)).max() <= limit


def test_a_damaged_profile_is_ignored(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.png", icc_profile=b"not a profile")
    assert_shows(load_photo(shot_of(tmp_path / "a.png")), PICTURE)


@pytest.mark.parametrize("white", [1, 255])
def test_a_float_tiff_gives_the_picture(white, tmp_path):
    Image.fromarray(np.float32(PICTURE[..., 0] / 255 * white)).save(tmp_path / "a.tif")
    assert_shows(load_photo(shot_of(tmp_path / "a.tif")), PICTURE[..., :1])


def test_all_photos_are_listed_in_order_and_nothing_else(tmp_path):
    photos = ["a.jpg", "b.JPG", "DCIM/x.HEIC", "façade.jpg", "IMG 2.jpg", "IMG 10 (2).jpg"]
    others = [".DS_Store", "._a.jpg", "Thumbs.db", "masks/a.png", "images_2/a.jpg", "__MACOSX/a.jpg", "mesh.ply.png"]
    for name in photos + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert listing.list_photos(tmp_path) == [tmp_path / name for name in photos]


def test_a_truncated_photo_is_named_and_skipped(tmp_path, capsys):
    shots = [shot_of(tmp_path / f"{number}.jpg") for number in range(50)]
    for shot in shots:
        Image.fromarray(PICTURE).save(shot.path)
    shots[7].path.write_bytes(shots[7].path.read_bytes()[:-100])
    assert [k for k, photo in enumerate(read_each(load_photo, shots, "")) if photo is None] == [7]
    assert "7.jpg" in capsys.readouterr().out


@pytest.mark.parametrize("shrink, distortion", [(1, 0), (1.7, 0), (1, 0.1), (1.7, 0.1)])
def test_clear_pixels_are_empty_and_their_colour_never_shows(shrink, distortion, tmp_path):
    rgba = np.where(MASK[..., None], (0, 200, 0, 255), (255, 0, 255, 0)).astype(np.uint8)
    Image.fromarray(rgba).save(tmp_path / "a.png")
    shot = shot_of(tmp_path / "a.png", model="OPENCV", distortion=(distortion, 0, 0, 0))
    photo = load_photo(replace(shot, camera=shot.camera.shrunk(shrink)))
    assert photo.pixels[..., [0, 2]].max() == 0
    assert photo.empty[5, 5] and not photo.valid[5, 5]
    assert photo.valid[-5, -5] and not photo.empty[-5, -5]


@pytest.mark.parametrize("size", [(64, 48), (48, 64), (101, 75), (1001, 755)])
def test_intrinsics_follow_each_photos_own_shrinking(size, tmp_path):
    shot = shot_of(tmp_path / "a.jpg", size)
    ramps = 128 + 100 * shot.camera.rays()[:2].permute(1, 2, 0).numpy() * 100 / size
    Image.fromarray(ramps[..., [0, 1, 1]].round().astype(np.uint8)).save(shot.path, quality=100, subsampling=0)
    photo = load_photo(replace(shot, camera=shot.camera.shrunk(max(size) / 37)))
    expected = 128 + 100 * photo.camera.rays()[:2].permute(1, 2, 0).numpy() * 100 / size
    assert abs((photo.pixels[..., :2].numpy() - expected)[3:-3, 3:-3].mean(axis=(0, 1))).max() < 0.6


def test_a_mask_follows_its_photo_through_shrinking_and_undistortion(tmp_path):
    large = Image.fromarray(MASK).resize((256, 192))
    large.convert("RGB").save(tmp_path / "a.png")
    large.save(tmp_path / "mask.png")
    shot = shot_of(tmp_path / "a.png", model="OPENCV", distortion=(-0.3, 0, 0, 0), mask=tmp_path / "mask.png")
    photo = load_photo(replace(shot, camera=shot.camera.shrunk(1.3)))
    assert (photo.valid[..., 0] == (photo.pixels[..., 0] > 127)).float().mean() > 0.99


@pytest.mark.parametrize(
    "name, values",
    [
        ("a.png", MASK.astype(np.uint8)),
        ("a.png", (MASK * (1 + X % 3)).astype(np.uint8)),
        ("a.png", np.dstack([0 * X, 0 * X, MASK * (1 + 100 * (X % 3))]).astype(np.uint8)),
        ("a.png", np.where(MASK, 255 - X, Y).astype(np.uint8)),
        ("A.JPG.png", MASK * np.uint16(65535)),
        ("a.jpg", MASK * np.uint8(255)),
        ("a.png", np.dstack([0 * PICTURE, MASK * np.uint8(255)])),
    ],
)
def test_every_kind_of_mask_file_gives_the_same_mask(name, values, tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    Image.fromarray(PICTURE).save(path := tmp_path / "images/a.jpg")
    Image.fromarray(values).save(tmp_path / "masks" / name)
    assert (load_photo(shot_of(path, mask=find_masks(tmp_path, [path])[0])).valid[..., 0].numpy() == MASK).all()
    with pytest.raises(InputError, match="named after a photo"):
        find_masks(tmp_path, [tmp_path / "images/b.jpg"])
    assert find_masks(tmp_path, [tmp_path / "images/b.jpg"], whole=False) == [None]
    shared = (tmp_path / "masks" / name).rename(tmp_path / "masks/mask.png")
    assert find_masks(tmp_path, [path, tmp_path / "images/b.jpg"]) == [shared, shared]


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    for name in "abc":
        Image.fromarray(PICTURE).save(tmp_path / f"{name}.jpg")
    monkeypatch.setattr(images, "MAX_PIXELS", 3000)
    monkeypatch.setattr(listing, "MAX_PHOTOS", 2)
    with pytest.raises(InputError, match="pixels in .*a.jpg is 3,072, and the limit is 3,000"):
        read_each(load_photo, [shot_of(tmp_path / "a.jpg")], "")
    with pytest.raises(InputError, match="the limit is 2"):
        listing.list_photos(tmp_path)
    with pytest.raises(InputError, match="needs about .* GB is free. Lower it"):
        limits.require_memory(
            limits.training_memory(torch.device("cpu"), orbit(1, 4032) * 50_000, 0), "training", "Lower it."
        )


def test_large_photos_take_only_the_memory_of_their_shrunk_copies(tmp_path):
    Image.new("RGB", (4032, 3024), (200, 100, 50)).save(tmp_path / "large.jpg")
    lens = pycolmap.Camera(model="PINHOLE", width=4032, height=3024, params=[3000, 3000, 2016, 1512])
    shot = Shot.through(lens, tmp_path / "large.jpg", np.eye(3), np.zeros(3))
    shot, memory = replace(shot, camera=shot.camera.resized(640, 480)), psutil.Process().memory_info
    before = memory().rss
    loaded = read_each(lambda shot: (load_photo(shot), memory().rss), [shot] * 60, "Loading")
    assert {photo.pixels.shape for photo, _ in loaded} == {(480, 640, 3)}
    assert max(rss for _, rss in loaded) - before < 0.15 * 60 * 4032 * 3024 * 3
