"""From matches to poses by global mapping, or to the reason why there are none."""

import math
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pycolmap
from scipy.sparse import csr_array

from confmesh_ns.capture.reading import MIN_PHOTOS
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import make_folder
from confmesh_ns.system.progress import progress_bar, say
from confmesh_ns.system.report import warn

_MIN_MATCHES = 15
"""Two photos overlap if they have this many verified matches, as in COLMAP."""
_FEWEST_POINTS = 25
"""A pose is trusted if its photo has this many points that three photos see. A typical one needs twice as many."""
_FEWEST_LINKS = 6
"""So many points of a group fix the place of another photo."""
_MIN_PARALLAX = 1.5
"""With fewer degrees between the rays to a typical point, the camera is taken to have only turned."""
_ONE_WAY = 5
"""Photos that are within about this many degrees of their mean direction cannot fix the focal length."""
_PLAUSIBLE_VIEW = 10, 130
"""A field of view, in degrees across the longer side, that is outside this range gets a warning."""
_PLAUSIBLE_ERROR = 1.5
"""A mean reprojection error of more pixels gets a warning."""
_TRACKS_PER_PHOTO = 400
"""The tracks that fix each pose. The rest are triangulated afterwards. More is steadier, and slower."""
_ATTEMPTS = 4
"""With a long lens that EXIF does not tell of, about one random calibration in eight leads to no model."""
_PAN = "the photos show no depth, as when the camera turns on the spot. Walk around the subject while taking them."


def map_photos(database: Path, folder: Path) -> pycolmap.Reconstruction:
    """The poses of the largest group of photos that connect, from the matches in a COLMAP database."""
    with pycolmap.Database.open(database) as opened:
        overlapping = sum(count >= _MIN_MATCHES for count in opened.read_two_view_geometry_num_inliers()[1])
        known = {lens.camera_id for lens in opened.read_all_cameras() if lens.has_prior_focal_length}
    model = None
    if overlapping:
        with progress_bar("Finding poses", None):
            model = _calibrated_model(database, folder)
            # From one direction, as a drone looks, a longer lens and a taller scene give the very same photos.
            if model and look_one_way(model) and known >= {model.image(k).camera_id for k in model.reg_image_ids()}:
                model = _largest_model(database, folder, refine_focal=False)
    if model is None or model.num_reg_images() < MIN_PHOTOS or not model.num_points3D():
        if overlapping >= MIN_PHOTOS and _mostly_flat(database):
            raise InputError(_PAN)
        raise InputError(
            "the photos do not overlap enough, or have too little texture. Each part of the scene should be in three."
        )
    if _parallax(model) < _MIN_PARALLAX:
        raise InputError(_PAN)
    return _firm_part(extended(rigid_part(model), database, folder))


def rigid_part(model: pycolmap.Reconstruction) -> pycolmap.Reconstruction:
    """The model without the groups of photos that hang on by one photo. Global mapping gives those any scale."""
    numbers = sorted(model.reg_image_ids())
    rows = {number: row for row, number in enumerate(numbers)}
    pairs = {
        (rows[seen.image_id], k) for k, point in enumerate(model.points3D.values()) for seen in point.track.elements
    }
    sees = csr_array((np.ones(len(pairs), np.int32), tuple(np.array(list(pairs), np.int32).T)))
    sees.resize(len(numbers), sees.shape[1])
    for row in np.flatnonzero(~largest_rigid_group(sees)):
        model.deregister_frame(model.image(numbers[row]).frame_id)
    return model


def largest_rigid_group(sees: csr_array) -> np.ndarray:
    """Flags for photos, from [photos, points] marks. A photo joins a group by points that two of its members see."""
    largest, tried = np.zeros((2, sees.shape[0]), bool)
    while not tried.all() and 2 * largest.sum() <= len(tried):
        first = np.argmax(sees.sum(axis=1) * ~tried - tried)
        group = np.isin(np.arange(len(tried)), np.argsort(sees @ sees[[first]].toarray()[0])[-2:])
        while (joining := ~group & (sees @ (sees.T @ group >= 2) >= _FEWEST_LINKS)).any():
            group |= joining
        largest, tried = max(largest, group, key=np.sum), tried | group
        tried[first] = True
    return largest


def _firm_part(model: pycolmap.Reconstruction) -> pycolmap.Reconstruction:
    """The model without the photos that too few points hold in place. With few, any poses have a low error."""
    support = Counter(dict.fromkeys(model.reg_image_ids(), 0))
    for point in model.points3D.values():
        if len(photos := {seen.image_id for seen in point.track.elements}) >= 3:
            support.update(photos)
    if (usual := np.median(list(support.values()))) < 2 * _FEWEST_POINTS:
        raise InputError(
            f"the photos overlap too little to fix their poses: a typical one shares only {usual:.0f} points with two "
            "others. Take more, closer together."
        )
    for number in (number for number, count in support.items() if count < _FEWEST_POINTS):
        model.deregister_frame(model.image(number).frame_id)
    return model


def extended(model: pycolmap.Reconstruction, database: Path, folder: Path) -> pycolmap.Reconstruction:
    """The model with as many of the other photos as can be added one by one.

    Global mapping may cut a walk at a weak link, which can be crossed now that the lenses are known.
    """
    with pycolmap.Database.open(database) as opened:
        if model.num_reg_images() == opened.num_images():
            return model
    make_folder(start := folder / "global")
    model.write(start)
    options = pycolmap.IncrementalPipelineOptions(multiple_models=False, ba_refine_focal_length=False, random_seed=0)
    with progress_bar("Adding the other photos", None):
        models = pycolmap.incremental_mapping(database, folder, folder / "models", options, input_path=start)
    return max([model, *models.values()], key=lambda model: model.num_reg_images())


def report(model: pycolmap.Reconstruction, photos: int) -> None:
    """Says how many of the `photos` were posed and how well."""
    error = model.compute_mean_reprojection_error()
    say(f"Posed {model.num_reg_images()} of {photos} photos, with a mean reprojection error of {error:.2f} pixels.")
    if error > _PLAUSIBLE_ERROR:
        warn(f"the poses were found with a high error, of {error:.1f} pixels. Blurred or moving subjects can cause it.")
    for lens in {image.camera_id: image.camera for image in model.images.values() if image.has_pose}.values():
        if lens.is_spherical():
            continue
        view = math.degrees(2 * math.atan2(max(lens.width, lens.height) / 2, lens.mean_focal_length()))
        if not _PLAUSIBLE_VIEW[0] < view < _PLAUSIBLE_VIEW[1]:
            warn(f"a focal length came out implausible, at {view:.0f}° across.")


def _calibrated_model(database: Path, folder: Path) -> pycolmap.Reconstruction | None:
    """Calibration changes the database, so each attempt starts from a copy of the matches."""
    matches = shutil.copyfile(database, folder / "matches.db")
    for seed in range(_ATTEMPTS):
        if seed:
            shutil.copyfile(matches, database)
        pycolmap.calibrate_view_graph(database, pycolmap.ViewGraphCalibrationOptions(random_seed=seed))
        if model := _largest_model(database, folder, refine_focal=True):
            return model
    return None


def _largest_model(database: Path, folder: Path, *, refine_focal: bool) -> pycolmap.Reconstruction | None:
    options = pycolmap.GlobalPipelineOptions(random_seed=0)
    options.mapper.track_required_tracks_per_view = _TRACKS_PER_PHOTO
    options.mapper.bundle_adjustment.refine_focal_length = refine_focal
    models = pycolmap.global_mapping(database, folder, folder / "models", options).values()
    return max(models, key=lambda model: model.num_reg_images(), default=None)


def look_one_way(model: pycolmap.Reconstruction) -> bool:
    directions = [image.viewing_direction() for image in model.images.values() if image.has_pose]
    return bool(np.linalg.norm(np.mean(directions, axis=0)) > math.cos(math.radians(_ONE_WAY)))


def _mostly_flat(database: Path) -> bool:
    """Whether a homography explains most pairs. That is so for a plane too, but a plane would have been mapped."""
    kinds = pycolmap.TwoViewGeometryConfiguration
    with pycolmap.Database.open(database) as opened:
        pairs = [pair for pair in opened.read_two_view_geometries()[1] if len(pair.inlier_matches) >= _MIN_MATCHES]
    return bool(np.mean([pair.config in (kinds.PLANAR_OR_PANORAMIC, kinds.PANORAMIC) for pair in pairs]) > 0.5)


def _parallax(model: pycolmap.Reconstruction) -> float:
    centres = {number: image.projection_center() for number, image in model.images.items() if image.has_pose}
    numbers, angles = sorted(model.point3D_ids()), []
    for point in (model.point3D(number) for number in numbers[:: len(numbers) // 1000 + 1]):
        rays = np.array([point.xyz - centres[seen.image_id] for seen in point.track.elements])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        angles.append(np.degrees(np.arccos(min((rays @ rays.T).min(), 1))))
    return float(np.median(angles))
