"""Whether the poses fit the photos: the rays through matched keypoints must meet."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from confmesh_ns.capture import Capture, Shot
from confmesh_ns.capture.pixels import read_each
from confmesh_ns.checks.conventions import other_readings
from confmesh_ns.checks.keypoints import find_keypoints
from confmesh_ns.checks.matches import match_photos
from confmesh_ns.checks.sightings import Sightings
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import current_report, leave_out, warn

WRONG = np.radians(1.5)
"""Rays that miss by more are wrong, and not just rough, as a phone's are."""
_AGREEING = 1 / 3
"""The least share of a photo's matches that must meet. Repeating patterns give false ones."""
_RICH = 300
"""A photo with this many keypoints should match any other that was taken near it."""
_FEWEST_POINTS = 50
_WAY_OUT = "To train all the same, turn off check-poses."


def with_fitting_poses(capture: Capture) -> tuple[Capture, Sightings | None]:
    """The capture without the photos whose poses do not fit, and with sparse points. An InputError if most do not.

    The matches that show this come with it, if there are any.
    """
    found = read_each(find_keypoints, capture.shots, "Checking poses")
    shots, keypoints = list(compress(capture.shots, found)), list(filter(None, found))
    if len(shots) < 2:
        return replace(capture, shots=shots), None
    sightings = Sightings.of(keypoints, match_photos(keypoints))
    matched = np.isin(np.arange(len(shots)), sightings.photos)
    lone = ~matched & np.array([len(each.pixels) >= _RICH for each in keypoints])
    if lone.mean() > 0.5:
        raise InputError(f"most photos match no other. They do not overlap, or are not of one scene. {_WAY_OUT}")
    if not matched.any():
        warn("the poses could not be checked, as the photos have too little detail.")
        return replace(capture, shots=shots), None

    wrong, meeting = _misfits(sightings, shots)
    if wrong.sum() > matched.sum() / 2 or meeting is None:
        raise InputError(_diagnosis(sightings, shots, capture, int(wrong.sum())))
    points, colours = meeting.sure_points(shots, WRONG)
    if len(points) < 0.02 * meeting.tracks.max():
        raise InputError(f"by their poses the photos show no depth: they were taken from one place. {_WAY_OUT}")
    distance = meeting.distance(shots)
    wrong |= lone & _taken_near(shots, matched & ~wrong, distance)
    wrong = _by_panorama(shots, wrong, matched)
    leave_out([shot.path for shot in compress(shots, wrong)], "the pose does not fit the photo")

    current_report().reprojection_error = round(float(np.median(meeting.pixel_errors(shots))), 3)
    capture = replace(capture, shots=list(compress(shots, ~wrong)))
    return _with_points(capture, points, colours, distance), meeting.among(~wrong)


def _by_panorama(shots: Sequence[Shot], wrong: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """A panorama's faces share a pose, so they are wrong if most of those that can be judged are, and otherwise not."""
    photos = np.cumsum([not shot.face for shot in shots])
    return (2 * np.bincount(photos, wrong) > np.bincount(photos, wrong | matched))[photos]


def _misfits(sightings: Sightings, shots: Sequence[Shot]) -> tuple[np.ndarray, Sightings | None]:
    """Flags for the photos whose poses do not fit, and the matches of the rest that do meet, if there are any."""
    errors, photos, count = sightings.match_errors(shots), sightings.photos[sightings.matches], len(shots)
    matched, wrong = np.isin(np.arange(count), photos), np.zeros(count, bool)
    for _ in range(3):  # A photo is not to blame for its matches with a wrong one.
        judged = ~wrong[photos[::-1]]
        agreeing, total = (np.bincount(photos[flags], minlength=count) for flags in (judged & (errors < WRONG), judged))
        wrong = matched & np.where(total > 0, agreeing < _AGREEING * total, wrong)
    if not (kept := (errors < WRONG) & ~wrong[photos].any(axis=0)).any():
        return matched, None

    # Two rays still meet if a camera has slid along the line between them, but those of a longer track do not.
    meeting = sightings.only(kept & (errors <= 6 * np.median(errors[kept])))
    long = np.bincount(meeting.tracks)[meeting.tracks] > 2
    missing = meeting.triangulate(shots)[2] > WRONG
    misses, total = (np.bincount(meeting.photos[flags], minlength=count) for flags in (long & missing, long))
    wrong |= (total >= 20) & (misses > (1 - _AGREEING) * total)
    kept = ~wrong[meeting.photos[meeting.matches]].any(axis=0)
    return wrong, meeting.only(kept) if kept.any() else None


def _diagnosis(sightings: Sightings, shots: Sequence[Shot], capture: Capture, wrong: int) -> str:
    if not capture.sources:
        return f"the poses that were found do not fit {wrong} of the {len(shots)} photos. Take more, closer together."
    file = capture.sources[0] if len(capture.sources) < 3 else capture.sources[0].parent
    fault = f"the poses in {file} do not fit {wrong} of the {len(shots)} photos."
    readings = other_readings(shots, opengl=capture.sources[0].suffix.lower() in (".json", ".csv"))
    misfits, reading = min((int(_misfits(sightings, others)[0].sum()), reading) for reading, others in readings)
    if misfits < wrong / 2:
        return f"{fault} They do fit {reading}."
    return f"{fault} Check the focal length, and that these are the photos that were posed. {_WAY_OUT}"


def _taken_near(shots: Sequence[Shot], others: np.ndarray, distance: float) -> np.ndarray:
    """Flags for the photos whose poses are within 15° of one of the flagged `others`, and 30° of a second."""
    poses = np.array([[*shot.camera.centre / distance, *shot.camera.rotation[2]] for shot in shots])
    return (KDTree(poses[others]).query(poses, k=2)[0] < (0.4, 0.8)).all(axis=1)


def _with_points(capture: Capture, points: np.ndarray, colours: np.ndarray, distance: float) -> Capture:
    """The capture keeps its own sparse points if they lie where the photos say. They give the scene its size."""
    if len(capture.points) >= _FEWEST_POINTS:
        if len(points) < _FEWEST_POINTS or np.quantile(KDTree(capture.points).query(points)[0], 0.25) < 0.1 * distance:
            return capture
        leave_out(capture.sources[-1:], "its points are not where the photos show a surface")
    return replace(capture, points=points, colours=colours)
