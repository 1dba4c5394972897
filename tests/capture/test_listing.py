import os
from pathlib import Path

import pytest

from confmesh_ns.capture.listing import account_for, list_photos
from confmesh_ns.system.files import fingerprint
from confmesh_ns.system.report import reporting


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_every_file_of_the_input_is_used_or_named_with_a_reason(tmp_path, capsys):
    photos = touch(tmp_path, "_more/b.jpg", "a.jpg", "abnormal conference.jpg")
    reasons = {
        "spare.png": "no pose", "clip.MOV": "video", "depth/a.png": "depth", "conf_00001.png": "depth",
        "a_normal.png": "maps", "thumb_1.jpg": "thumbnails", "images_2/a.jpg": "copies", "masks/c.png": "mask",
        "gcp_list.txt": "control", "cameras.xml": "poses", "sparse/1/cameras.bin": "poses", "a.CR2": "raw",
    } | {f"depth_{number:05d}.png": "depth" for number in range(70)}  # fmt: skip
    touch(tmp_path, *reasons, "README.md", ".DS_Store", "mesh.glb.png", "mesh.glb.json", "outputs/a.jpg")
    touch(tmp_path, "work/.confmesh-work", "work/images/frame.jpg")
    assert list_photos(tmp_path) == [*photos, tmp_path / "spare.png"]
    with reporting() as report:
        assert account_for(tmp_path, photos, "no pose") == 1
    assert report.left_out.keys() == {str(tmp_path / name) for name in reasons}
    assert all(reason in report.left_out[str(tmp_path / name)] for name, reason in reasons.items())
    assert capsys.readouterr().out.count("depth_") < 6


def test_linked_folders_are_followed_once_and_unreadable_ones_are_named(tmp_path, monkeypatch):
    touch(tmp_path, "in/a.jpg", "in/locked/b.jpg", "elsewhere/c.jpg")
    (tmp_path / "in/day2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop root.
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with reporting() as report:
        assert list_photos(tmp_path / "in") == [tmp_path / "in/a.jpg", tmp_path / "in/day2/c.jpg"]
    assert "Permission denied" in report.left_out[str(tmp_path / "in/locked")]


@pytest.mark.parametrize(
    "old, new, same", [("in/day2", "in/second", False), ("in/day2", "in/images", False), ("in", "on", True)]
)
def test_a_cache_follows_where_photos_lie_within_the_input(old, new, same, tmp_path):
    touch(tmp_path, "in/day1/a.jpg", "in/day2/a.jpg")
    before = fingerprint(list_photos(tmp_path / "in"), tmp_path / "in")
    (tmp_path / old).rename(tmp_path / new)
    (folder,) = tmp_path.iterdir()
    assert (fingerprint(list_photos(folder), folder) == before) == same
