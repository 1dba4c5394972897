"""The steps from a folder of photos or a video to poses, by structure from motion."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap

from confmesh_ns.capture import Capture, Frame
from confmesh_ns.capture.capture import shots_of
from confmesh_ns.capture.depth import find_depths
from confmesh_ns.capture.formats.gcp_list import CONTROL_FILE
from confmesh_ns.capture.listing import account_for, list_photos, list_videos
from confmesh_ns.capture.masks import find_masks
from confmesh_ns.capture.reading import MIN_PHOTOS, require_enough
from confmesh_ns.capture.up import estimate_up, levelling
from confmesh_ns.capture.world import Z_UP, World
from confmesh_ns.posing.cache import RECIPE, cached_capture
from confmesh_ns.posing.features import Copy, find_keypoints, make_copies
from confmesh_ns.posing.gps import place_on_earth
from confmesh_ns.posing.mapping import map_photos, report
from confmesh_ns.posing.pairs import match_photos
from confmesh_ns.posing.turntable import turntable_masks
from confmesh_ns.posing.video import extract_frames
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import fingerprint, writing
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import current_report, leave_out, stage


def find_poses(data: Path, cache: Path) -> Path:
    """The file of poses for `data`, somewhere below `cache`. They are found only if the input is new or has changed."""
    photos = list_photos(data / "images" if (data / "images").is_dir() else data)
    clip = _the_video(data) if len(photos) < MIN_PHOTOS else None
    masks = [] if clip or not photos else find_masks(data, photos)
    used = [clip] if clip else [*photos, *filter(None, masks)]
    depths = [path for depth in find_depths(data, photos) if depth for path in depth[:2] if path]
    others = account_for(
        data,
        [*used, *depths, data / CONTROL_FILE],
        "the video is used instead" if clip else "only those in images/ are used",
    )
    if not used:
        raise InputError(f"no images: {data} holds no photos (JPEG, PNG, HEIC, AVIF, TIFF, WebP, BMP) and no video.")
    if not clip:
        require_enough(len(photos), data)
    folder = cache / fingerprint(used, data, RECIPE)

    @stage("finding poses")
    def from_scratch() -> Capture:
        shutil.rmtree(scratch := folder / "scratch", ignore_errors=True)
        try:
            frames = extract_frames(clip, folder / "images") if clip else photos
            current_report().photos_found = len(frames)
            kept = masks if any(masks) else turntable_masks(frames, folder / "masks")
            copies = make_copies(frames, kept, scratch)
            require_enough(len(copies), data)
            return _placed(_posed(copies, scratch), copies)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    saved, facts = cached_capture(folder, data, from_scratch), current_report()
    facts.photos_found = (facts.photos_found or 0) + others
    return saved


def _the_video(data: Path) -> Path | None:
    clips = [data] if data.is_file() else list_videos(data)
    if data.suffix.lower() in (".zip", ".r3d") and data.is_file():
        raise InputError(f"{data} is an archive. Unpack it, and pass the folder.")
    if len(clips) > 1:
        raise InputError(f"{data} holds {len(clips)} videos and too few photos. Name the one to use.")
    return clips[0] if clips else None


def _posed(copies: list[Copy], scratch: Path) -> Capture:
    """The capture in the mapper's own frame."""
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    pycolmap.set_random_seed(0)
    database = scratch / "database.db"
    with writing(database):
        find_keypoints(copies, scratch, database)
        match_photos([copy.name for copy in copies], database)
        model = map_photos(database, scratch)
    report(model, len(copies))

    images = {image.name: image for image in model.images.values() if image.has_pose}
    leave_out([copy.original for copy in copies if copy.name not in images], "too few matches with the other photos")
    shots = []
    for copy in (copy for copy in copies if copy.name in images):
        pose, lens = images[copy.name].cam_from_world().matrix(), pycolmap.Camera(images[copy.name].camera.todict())
        lens.rescale(*copy.size)
        shots += shots_of(lens, copy.original, pose[:, :3], pose[:, 3], upright=True, mask=copy.mask)
    points = [point for _, point in sorted(model.points3D.items())]
    return Capture(shots, np.array([p.xyz for p in points]), np.array([p.color for p in points], np.uint8))


def _placed(capture: Capture, copies: list[Copy]) -> Capture:
    """The capture with z up, and in metres if GPS allows."""
    up, positions = estimate_up(capture.cameras, capture.points), {copy.original: copy.position for copy in copies}
    if placed := place_on_earth(capture.cameras, [positions[shot.path] for shot in capture.shots], up):
        say(f"Placed by GPS, in metres with z up. The median photo is {placed.noise:.2f} m from its tag.")
        current_report().up_source = placed.up_source
        return placed.frame.capture_from_input(capture, World(Z_UP, "GPS", placed.origin))
    current_report().up_source = up.source
    return replace(Frame.around(capture), rotation=levelling(up.direction)).capture_from_input(capture, World(Z_UP))
