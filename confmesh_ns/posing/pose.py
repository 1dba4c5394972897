"""The stage that gives the input poses: read or found, then checked against the photos, refined and levelled."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from confmesh_ns.capture import Capture, Frame, Shot, read_capture
from confmesh_ns.capture.depth import find_depths
from confmesh_ns.capture.earth import Position
from confmesh_ns.capture.formats.gcp_list import CONTROL_FILE, read_control
from confmesh_ns.capture.images import open_image, orientation
from confmesh_ns.capture.input import Input, PosedInput
from confmesh_ns.capture.listing import account_for
from confmesh_ns.capture.pixels import read_each, turn_of_pose
from confmesh_ns.capture.reading import require_enough
from confmesh_ns.capture.saved import folder_of
from confmesh_ns.capture.up import estimate_up, with_gravity
from confmesh_ns.checks.depth import with_fitting_depth
from confmesh_ns.checks.poses import with_fitting_poses
from confmesh_ns.posing.cache import RECIPE, cached_capture
from confmesh_ns.posing.control import on_the_map
from confmesh_ns.posing.find import find_poses
from confmesh_ns.posing.gps import place_on_earth, read_position
from confmesh_ns.posing.refine import with_refined_poses
from confmesh_ns.system.progress import silently
from confmesh_ns.system.report import current_report, reporting, stage


def pose(found: Input, cache: Path, *, check: bool = True, refine: bool = True, control: bool = True) -> PosedInput:
    """The input with its poses. Results are kept below `cache`.

    A `check` leaves out the photos that their poses do not fit. Given poses that pass it may then be refined. With
    `control`, ground control in the input moves the poses onto its map.
    """
    data, report = found.path, current_report()
    report.input = str(data)
    listing = [path for path in [folder_of(data) / CONTROL_FILE] if control and path.is_file()]
    ground = list(map(read_control, listing))
    capture = read_capture(data) if found.has_poses else PosedInput.read(data, find_poses(data, cache)).capture
    depths = find_depths(folder_of(data), [shot.path for shot in capture.shots])
    shots = [replace(s, depth=(s.depth or d) if s.face is None else None) for s, d in zip(capture.shots, depths)]
    capture = replace(capture, shots=shots)
    if found.has_poses:
        report.pose_files = list(map(str, capture.sources))
        unposed = account_for(
            folder_of(data), [*capture.sources, *capture.files(), *listing], "the poses do not list them"
        )
        report.photos_found = capture.photo_count() + unposed
        report.unit_source = "the given poses"

    @stage("checking poses")
    def prepared() -> Capture:
        checked, sightings = with_fitting_poses(capture) if check else (capture, None)
        require_enough(sum(not (shot.held_out or shot.face) for shot in checked.shots), data)
        if refine and sightings and found.has_poses:
            checked = with_refined_poses(checked, sightings)
        checked = with_fitting_depth(checked)
        return on_the_map(checked, ground[0]) if ground else _with_up(_with_unit(checked, found.has_poses))

    folder = cache / capture.fingerprint(folder_of(data), RECIPE, check, refine, *map(Path.read_bytes, listing))
    return PosedInput.read(data, cached_capture(folder, data, prepared))


def _with_unit(capture: Capture, given: bool) -> Capture:
    """Depth maps give found poses their scale, and can confirm that `given` ones are in metres."""
    metre = next((shot.depth.scale for shot in capture.shots if shot.depth), None)
    if capture.world.metres_from or metre is None or (given and abs(metre - 1) > 0.05):
        return capture
    frame = Frame(np.eye(3), np.zeros(3), 1 if given else 1 / metre)
    return frame.capture_from_input(capture, replace(capture.world, metres_from="the depth maps"))


def _with_up(capture: Capture) -> Capture:
    if capture.world.up:
        if capture.sources:
            current_report().up_source = capture.world.metres_from
        return capture
    tags = [found or (1, None) for found in read_each(_tags, capture.shots, "Reading tags")]
    cameras, (turns, positions) = capture.cameras, zip(*tags)
    up = estimate_up(cameras, capture.points, turns)
    with silently(), reporting():  # Given poses keep their frame, so the tags' faults matter to nobody.
        placed = place_on_earth(cameras, positions, up)
    if placed and placed.up_source != up.source:
        up = up._replace(direction=placed.frame.rotation[2], error=0, source=placed.up_source)
    up = with_gravity(up, cameras)
    current_report().up_source = up.source
    return replace(capture, world=replace(capture.world, up=tuple(up.direction.tolist())))


def _tags(shot: Shot) -> tuple[int, Position | None]:
    """The EXIF orientation that the pose has yet to be given, and the photo's place on earth."""
    with open_image(shot.path) as image:
        return 1 if turn_of_pose(shot, image) != 1 else orientation(image), read_position(image.getexif())
