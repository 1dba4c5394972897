"""Placing a capture on a map by its ground control."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from confmesh_ns.capture import Capture, Shot
from confmesh_ns.capture.formats.gcp_list import Control, Mark
from confmesh_ns.capture.images import open_image, turned_pixel, turned_size
from confmesh_ns.capture.pixels import turn_of_pose
from confmesh_ns.capture.up import Up, angle_between, closest_point, estimate_up, unit
from confmesh_ns.capture.world import Z_UP, World
from confmesh_ns.posing.gps import fit_frames
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import some_of
from confmesh_ns.system.report import current_report, warn

_MISS, _PARALLAX = np.radians(0.5), np.radians(2)
"""A mark is wrong if its ray misses its point by more than the first. A point needs two that span the second."""
_FEWEST = 3
_WRONG, _ROUGHEST = 5, 0.25
"""A point is wrong if it is so many times as far off as is usual. All are, if that is this share of their spread."""

Ray = tuple[np.ndarray, np.ndarray]


def on_the_map(capture: Capture, control: Control) -> Capture:
    """The capture, moved, turned and scaled as one. Raises an InputError if too few points are left to do that."""
    found, up = _locate(capture, control), estimate_up(capture.cameras, capture.points)
    while True:
        if len(found) < _FEWEST:
            raise InputError(
                f"{control.path} has {len(found)} usable points, each marked in two photos, and needs three."
            )
        names, ours = list(found), np.array(list(found.values()))
        theirs = np.array([control.points[name] for name in names])
        held_out = np.array([_held_out(ours, theirs, k, up) for k in range(len(names))])
        errors, spread = np.linalg.norm(held_out, axis=1), np.linalg.norm(theirs.std(axis=0))
        if len(names) == _FEWEST or errors.max() < _WRONG * max(np.median(errors), 0.002 * spread):
            break
        warn(
            f"the control point {names[errors.argmax()]} is left out: it is {errors.max():.3g} m from its given place."
        )
        del found[names[errors.argmax()]]

    frame, by_points = fit_frames(ours, theirs, up)
    residuals = frame.from_input(ours) - theirs
    usual = _usual_error(ours, theirs, up)
    mirrored = len(ours) > _FEWEST and usual > _WRONG * _usual_error(ours, theirs[:, [1, 0, 2]], up)
    if usual > _ROUGHEST * spread or mirrored or frame.rotation[2] @ up.direction < 0:
        cause = f"do not fit the photos, by {usual:.3g} m. East comes before north"
        raise InputError(f"the points in {control.path} {cause}.")
    report = current_report()
    report.up_source = "the ground control" if by_points else up.source
    report.control = {
        name: {"residual": residual.round(4).tolist(), "held_out": error.round(4).tolist()}
        for name, residual, error in zip(names, residuals, held_out)
    }
    return frame.capture_from_input(capture, World(Z_UP, "the ground control", crs=control.crs.srs))


def _usual_error(ours: np.ndarray, theirs: np.ndarray, up: Up) -> float:
    return float(np.median(np.linalg.norm(fit_frames(ours, theirs, up)[0].from_input(ours) - theirs, axis=1)))


def _held_out(ours: np.ndarray, theirs: np.ndarray, k: int, up: Up) -> np.ndarray:
    """Point k's error, when the others place the capture."""
    return fit_frames(np.delete(ours, k, axis=0), np.delete(theirs, k, axis=0), up)[0].from_input(ours[k]) - theirs[k]


def _locate(capture: Capture, control: Control) -> dict[str, np.ndarray]:
    """Where the photos put each point. Marks and points that cannot be used are named."""
    shots = {shot.path.name.lower(): shot for shot in capture.shots if shot.face is None}
    if strays := sorted({mark.photo for mark in control.marks if mark.photo.lower() not in shots}):
        warn(f"{control.path.name} has marks in photos that are not used: {some_of(strays)}.")
    found = {}
    for name in control.points:
        marks = [mark for mark in control.marks if mark.point == name and mark.photo.lower() in shots]
        rays = [_ray(shots[mark.photo.lower()], mark) for mark in marks]
        groups = ([ray for ray in rays if _misses(ray, _meeting(pair)) < _MISS] for pair in combinations(rays, 2))
        agreeing = max(groups, key=len, default=[])
        if len(agreeing) < 2 or np.linalg.norm(np.ptp([ray[1] for ray in agreeing], axis=0)) < _PARALLAX:
            warn(
                f"the control point {name} is left out: it needs two marks that agree, in photos from different places."
            )
            continue
        found[name] = _meeting(agreeing)
        for mark in (mark for mark, ray in zip(marks, rays) if _misses(ray, found[name]) > _MISS):
            warn(f"the mark of {name} in {mark.photo} is left out: it is not on the point that the other marks show.")
    return found


def _ray(shot: Shot, mark: Mark) -> Ray:
    with open_image(shot.path) as image:
        turn, size = turn_of_pose(shot, image), image.size
    pixel = turned_pixel(np.add(mark.pixel, 0.5), size, turn) * shot.lens.width / turned_size(size, turn)[0]
    slopes = np.nan_to_num(shot.lens.cam_from_img(pixel[None]))[0]
    return shot.camera.centre, unit(np.append(slopes, 1) @ shot.camera.rotation)


def _meeting(rays: Sequence[Ray]) -> np.ndarray:
    return closest_point(*map(np.array, zip(*rays)))


def _misses(ray: Ray, point: np.ndarray) -> float:
    return angle_between(point - ray[0], ray[1])
