"""Refining rough poses, such as a phone's, within the frame that they were given in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Capture, Frame, Shot
from confmesh_ns.capture.pixels import read_each
from confmesh_ns.checks.keypoints import find_keypoints
from confmesh_ns.checks.matches import match_photos
from confmesh_ns.checks.poses import WRONG
from confmesh_ns.checks.sightings import Sightings
from confmesh_ns.posing.bundle import adjusted
from confmesh_ns.system.progress import progress_bar
from confmesh_ns.system.report import current_report

_CLEARLY = 0.85
"""New poses, and then new lenses, are taken only if they leave less than this share of the error. Good ones were found
from better keypoints than ours, and ours would fit a little better all the same."""
_SIZE, _KEYPOINTS, _RANKS = 1600, 1500, (1, 2, 3, 4, 6, 8, 12)
"""Rough poses are worth finer keypoints and more pairs than the check had."""
_SLACK = 0.01
"""How far a camera may well be from its given place, as a share of its distance to the scene."""


def with_refined_poses(capture: Capture, sightings: Sightings) -> Capture:
    """The capture as it is, unless other poses fit its `sightings` clearly better."""
    given = capture.shots
    origin, scale = np.median([camera.centre for camera in capture.cameras], axis=0), 1 / sightings.distance(given)
    local = Frame(np.eye(3), origin, scale)
    start = list(map(local.shot_from_input, given))
    if (shots := _better(start, start, sightings)) is start:
        return capture

    keypoints = read_each(partial(find_keypoints, size=_SIZE, count=_KEYPOINTS), given, "Finding finer keypoints")
    if len(found := list(filter(None, keypoints))) == len(given):
        sightings = Sightings.of(found, match_photos(found, _RANKS)).meeting(shots, WRONG)
        shots = _better(shots, start, sightings, margin=1)
    shots = list(map(local.inverse().shot_from_input, _aligned(shots, start)))
    _report(shots, given, sightings := sightings.meeting(shots, WRONG))
    points, colours = sightings.sure_points(shots, WRONG)
    return replace(capture, shots=shots, points=points, colours=colours)


def _better(shots: list[Shot], given: Sequence[Shot], sightings: Sightings, margin: float = _CLEARLY) -> list[Shot]:
    """Adjusted shots, or the same list if those do not leave less than `margin` of its error."""

    def error(each: Sequence[Shot]) -> float:
        return float(np.median(sightings.pixel_errors(each)))

    places = np.array([shot.camera.centre for shot in given])
    with progress_bar("Adjusting poses", None):
        best = adjusted(shots, sightings, places, _SLACK, lenses=False)
        if error(best) < margin * error(shots):  # False matches show only now that the poses are nearly right.
            best = adjusted(best, sightings.meeting(best), places, _SLACK, lenses=False)
        if all(shot.face is None for shot in shots):
            with_lenses = adjusted(best, sightings.meeting(best), places, _SLACK, lenses=True)
            best = with_lenses if error(with_lenses) < _CLEARLY * error(best) else best
    return best if error(best) < margin * error(shots) else shots


def _aligned(shots: Sequence[Shot], given: Sequence[Shot]) -> list[Shot]:
    """The shots, moved as one until both their places and their directions are closest to the given ones.

    Places alone would leave a straight walk free to roll, and lose the gravity that a phone's directions hold.
    """
    ours, theirs = (np.array([shot.camera.centre for shot in each]) for each in (shots, given))
    our_axes, their_axes = (np.vstack([shot.camera.rotation for shot in each]) for each in (shots, given))
    a, b = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    scale, weights = float(np.sqrt((b**2).sum() / (a**2).sum())), np.ones(2)
    for _ in range(5):  # Each kind counts by how well it agrees.
        pairs = np.vstack([b, their_axes]), np.vstack([scale * a, our_axes])
        turn = Rotation.align_vectors(*pairs, weights.repeat((len(a), 3 * len(a))))[0].as_matrix()
        misses = np.split(((pairs[0] - pairs[1] @ turn.T) ** 2).sum(axis=1), [len(a)])
        weights = 1 / (np.array([misses[0].mean(), 3 * misses[1].mean()]) + 1e-12)
    frame = Frame(turn, ours.mean(axis=0) - theirs.mean(axis=0) @ turn / scale, scale)
    return list(map(frame.shot_from_input, shots))


def _report(shots: Sequence[Shot], given: Sequence[Shot], sightings: Sightings) -> None:
    pairs, report = [(new.camera, old.camera) for new, old in zip(shots, given)], current_report()
    degrees = np.degrees(Rotation.from_matrix([new.rotation @ old.rotation.T for new, old in pairs]).magnitude())
    distances = np.linalg.norm([new.centre - old.centre for new, old in pairs], axis=1)
    before, after = (float(np.median(sightings.pixel_errors(each))) for each in (given, shots))
    report.reprojection_error = round(after, 3)
    report.poses_moved = {
        "degrees": float(np.median(degrees)),
        "distance": float(np.median(distances)),
        "largest_degrees": float(degrees.max()),
        "largest_distance": float(distances.max()),
        "reprojection_error_before": round(before, 3),
    }
