"""The stage that gives the input poses: read or found, then checked against the photos, and levelled."""

from dataclasses import replace
from pathlib import Path

from confmesh_ns.capture import Capture, Shot, read_capture
from confmesh_ns.capture.images import open_image, orientation
from confmesh_ns.capture.input import Input, PosedInput
from confmesh_ns.capture.listing import account_for
from confmesh_ns.capture.pixels import read_each, turn_of_pose
from confmesh_ns.capture.reading import require_enough
from confmesh_ns.capture.saved import folder_of
from confmesh_ns.capture.up import estimate_up, with_gravity
from confmesh_ns.checks.poses import with_fitting_poses
from confmesh_ns.posing.cache import RECIPE, cached_capture
from confmesh_ns.posing.find import find_poses
from confmesh_ns.posing.gps import Position, place_on_earth, read_position
from confmesh_ns.system.progress import silently
from confmesh_ns.system.report import current_report, reporting, stage


def pose(found: Input, cache: Path, *, check: bool = True) -> PosedInput:
    """The input with the photos whose poses fit them, unless there is no `check`. Results are kept below `cache`."""
    data, report = found.path, current_report()
    report.input = str(data)
    if found.has_poses:
        capture = read_capture(data)
        report.pose_files = list(map(str, capture.sources))
        unposed = account_for(folder_of(data), [*capture.sources, *capture.files()], "the poses do not list them")
        report.photos_found = len(capture.shots) + unposed
        report.unit_source = "the given poses"
    else:
        capture = PosedInput.read(data, find_poses(data, cache)).capture

    def prepared() -> Capture:
        with stage("checking poses"):
            return _with_up(with_fitting_poses(capture) if check else capture, data)

    folder = cache / capture.fingerprint(folder_of(data), RECIPE, check)
    return PosedInput.read(data, cached_capture(folder, data, prepared))


def _with_up(capture: Capture, data: Path) -> Capture:
    require_enough(sum(not shot.held_out for shot in capture.shots), data)
    if capture.up is not None:
        return capture
    tags = [found or (1, None) for found in read_each(_tags, capture.shots, "Reading tags")]
    cameras, (turns, positions) = [shot.camera for shot in capture.shots], zip(*tags)
    up = estimate_up(cameras, capture.points, turns)
    with silently(), reporting():  # Given poses keep their frame, so the tags' faults matter to nobody.
        placed = place_on_earth(cameras, positions, up)
    if placed and placed.up_source != up.source:
        up = up._replace(direction=placed.frame.rotation[2], error=0, source=placed.up_source)
    up = with_gravity(up, cameras)
    current_report().up_source = up.source
    return replace(capture, up=up.direction)


def _tags(shot: Shot) -> tuple[int, Position | None]:
    """The EXIF orientation that the pose has yet to be given, and the photo's place on earth."""
    with open_image(shot.path) as image:
        return 1 if turn_of_pose(shot, image) != 1 else orientation(image), read_position(image.getexif())
