"""Sharp, well-spaced frames from a video."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from confmesh_ns.capture.colour import frame_in_srgb
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import make_folder, writing
from confmesh_ns.system.progress import say, with_progress
from confmesh_ns.system.report import warn

_SMALL, _NARROWEST = 480, 48
"""Frames are judged with this many pixels along their longer side, and need that many along the other."""
_SPACING = 0.05
"""How far the picture moves from one chosen frame to the next, as a share of that side. Less gives more overlap, and
more frames to work through."""
_FEWEST, _MOST = 40, 1000


def extract_frames(video: Path, folder: Path) -> list[Path]:
    """Saves a video's chosen frames in `folder`, as upright sRGB JPEGs with square pixels, and returns their paths."""
    motion, sharpness = _judge(video)
    chosen, paths = set(choose_frames(motion, sharpness)), []
    make_folder(folder)
    converter = VideoReformatter()
    for number, (frame, stretch) in enumerate(_frames(video, "Saving frames")):
        if number in chosen:
            image = frame_in_srgb(frame, converter)
            # An interlaced frame holds two moments, on alternate rows. One of them is kept.
            image = Image.fromarray(np.asarray(image)[::2]) if frame.interlaced_frame else image
            image = image.resize((round(frame.width * stretch), frame.height), Image.Resampling.LANCZOS)
            paths.append(folder / f"frame_{number:06d}.jpg")
            with writing(paths[-1]):
                image.rotate(frame.rotation, expand=True).save(paths[-1], quality=95, subsampling=0)
    say(f"Chose {len(paths)} of the video's {len(motion):,} frames.")
    return paths


def choose_frames(motion: np.ndarray, sharpness: np.ndarray) -> list[int]:
    """The numbers of the sharpest frame in each stretch of equal motion: a pause adds none, and a quick turn many."""
    travelled = np.cumsum(motion)
    count = np.clip(travelled[-1] / _SPACING, _FEWEST, _MOST)
    stretches = (travelled / max(travelled[-1], 1e-9) * (count - 1e-6)).astype(int)
    runs = np.split(np.arange(len(motion)), np.flatnonzero(np.diff(stretches)) + 1)
    best = np.array([run[sharpness[run].argmax()] for run in runs])
    # In a jolt, even a stretch's best frame is blurred.
    usual = [np.median(sharpness[best[max(k - 3, 0) : k + 4]]) for k in range(len(best))]
    return best[sharpness[best] >= 0.4 * np.array(usual)].tolist()


def _judge(video: Path) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, how far it has moved from the one before, and how sharp it is."""
    motion, sharpness, before = [], [], None
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    for frame, _ in _frames(video, "Reading the video"):
        shrink = max(frame.width, frame.height) / _SMALL
        height, width = (round(frame.height / shrink), round(frame.width / shrink)) if before is None else before.shape
        if min(height, width) < _NARROWEST:
            raise InputError(f"{video} is {frame.width}×{frame.height}, which is too narrow to find poses in.")
        grey: np.ndarray = np.ascontiguousarray(
            frame.to_ndarray(width=width, height=height, format="gray", interpolation="AREA")
        )
        sharpness.append(cv2.Laplacian(grey, cv2.CV_32F).var())
        moves = np.zeros((1, 1, 2)) if before is None else flow.calc(before, grey, None)[::8, ::8]  # type: ignore
        motion.append(np.quantile(np.linalg.norm(moves, axis=2), 0.75) / _SMALL)
        before = grey
    if not motion:
        raise InputError(f"{video} has no frames.")
    return np.array(motion), np.array(sharpness)


def _frames(video: Path, description: str) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame, and its pixels' width over their height."""
    try:
        # As an open file, so that its name is not taken for an address, and it cannot name others to fetch.
        with video.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            if not container.streams.video:
                raise InputError(f"{video} has no video in it.")
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            times, stretch = [], float(stream.sample_aspect_ratio or 1)
            for frame in with_progress(container.decode(stream), description, stream.frames or None):
                times.append(frame.time or 0)
                yield frame, stretch
            stated = float(stream.duration * stream.time_base if stream.duration else (container.duration or 0) / 1e6)  # type: ignore[operator]
            if len(times) > 1 and 0 < (found := float(np.ptp(times)) * len(times) / (len(times) - 1)) < 0.95 * stated:
                warn(f"{video.name} is cut short: it has {found:.1f} of its {stated:.1f} seconds.")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{video} cannot be read as a video: {error.strerror}.") from error
