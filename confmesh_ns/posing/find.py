"""The steps from a folder of photos or a video to cached poses."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap
from filelock import FileLock
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Capture, Frame
from confmesh_ns.capture.colmap import model_capture
from confmesh_ns.capture.frame import upward
from confmesh_ns.capture.images import list_images
from confmesh_ns.capture.input import Input, PosedInput
from confmesh_ns.capture.masks import find_masks
from confmesh_ns.capture.reading import require_enough
from confmesh_ns.capture.saved import save_capture
from confmesh_ns.posing import video
from confmesh_ns.posing.features import Copy, find_keypoints, make_copies
from confmesh_ns.posing.gps import place_on_earth
from confmesh_ns.posing.mapping import map_photos, report
from confmesh_ns.posing.pairs import match_photos
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import fingerprint, make_folder, writing
from confmesh_ns.system.progress import say


def pose(found: Input, cache: Path) -> PosedInput:
    """Reads the input's own poses. If it has none, they are found by structure from motion and kept below `cache`."""
    return PosedInput.read(found.path, None if found.has_poses else find_poses(found.path, cache))


def find_poses(data: Path, cache: Path) -> Path:
    """The file of poses for `data`, somewhere below `cache`. They are found only if the input is new or has changed."""
    photos = list_images(data / "images" if (data / "images").is_dir() else data)
    photos = [path for path in photos if not path.is_relative_to(cache)]
    clip = None if photos else _the_video(data)
    if not clip:
        require_enough(len(photos), data)
    folder = cache / fingerprint([clip] if clip else [*photos, *list_images(data / "masks")])
    make_folder(folder)
    with FileLock(folder / ".lock"):
        if (saved := folder / "capture.npz").is_file():
            say(f"Using the poses in {folder}")
            return saved
        scratch = folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            photos = video.extract_frames(clip, folder / "images") if clip else photos
            copies = make_copies(photos, [None] * len(photos) if clip else find_masks(data, photos), scratch)
            require_enough(len(copies), data)
            capture = _pose(copies, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        save_capture(saved, data, capture, replace(Frame.around(capture), rotation=np.eye(3)))
    return saved


def _the_video(data: Path) -> Path:
    if data.is_file():
        return data
    clips = [path for path in data.iterdir() if path.suffix.lower() in video.SUFFIXES and path.name[0] != "."]
    if len(clips) > 1:
        raise InputError(f"{data} holds {len(clips)} videos and no photos. Name the one to use.")
    if not clips:
        raise InputError(f"no images: {data} holds no photos (JPEG, PNG, HEIC, AVIF, TIFF, WebP, BMP) and no video.")
    return clips[0]


def _pose(copies: list[Copy], scratch: Path) -> Capture:
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    database = scratch / "database.db"
    with writing(database):
        find_keypoints(copies, scratch, database)
        match_photos([copy.name for copy in copies], database)
        model = map_photos(database, scratch)
    report(model, len(copies))

    capture, by_name = model_capture(model, scratch), {copy.name: copy for copy in copies}
    posed = [by_name.pop(shot.path.name) for shot in capture.shots]
    if by_name:
        say(f"These match too few of the others: {', '.join(copy.original.name for copy in by_name.values())}")
    cameras = [shot.camera for shot in capture.shots]
    level = Rotation.align_vectors([[0, 0, 1]], [upward(cameras)])[0].as_matrix()
    on_earth = place_on_earth(cameras, [copy.position for copy in posed])
    frame, origin = on_earth or (replace(Frame.around(capture), rotation=level), None)
    shots = []
    for shot, copy in zip(capture.shots, posed):
        shot.lens.rescale(*copy.size)
        camera = frame.camera_from_input(shot.camera)
        shots.append(shot.through(shot.lens, copy.original, camera.rotation, camera.translation, upright=True))
    return Capture(shots, frame.from_input(capture.points), capture.colours, origin)
