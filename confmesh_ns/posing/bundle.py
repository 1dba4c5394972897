"""Bundle adjustment by pycolmap, which holds each camera loosely near a given place."""

from collections.abc import Sequence

import numpy as np
import pycolmap

from confmesh_ns.capture import Shot
from confmesh_ns.capture.panorama import FACES
from confmesh_ns.checks.sightings import Sightings
from confmesh_ns.posing.mapping import look_one_way

_TRACKS_PER_PHOTO, _FEWEST_SIGHTINGS = 400, 20
"""Each photo's longest tracks are used. One with too few sightings stays as it is."""


def adjusted(
    shots: Sequence[Shot], sightings: Sightings, places: np.ndarray, slack: float, *, lenses: bool
) -> list[Shot]:
    """The shots with the poses, and if asked the `lenses`, that fit the sightings best.

    A camera that is `slack` from its place among the [n, 3] `places` costs as much as a typical sighting's error.
    """
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    noise = max(float(np.median(sightings.pixel_errors(shots))), 0.05)
    shared = _shared_lenses([_adjustable(shot.lens) if lenses else shot.lens for shot in shots])
    model, config = _model(shots, shared, sightings), pycolmap.BundleAdjustmentConfig()
    free = [k for k in range(len(shots)) if model.image(k).num_points3D >= _FEWEST_SIGHTINGS]
    if len(free) < 3:
        return list(shots)
    priors = []
    for k in free:
        config.add_image(k)
        priors.append(prior := pycolmap.PosePrior(position=places[k], corr_data_id=model.image(k).data_id))
        prior.position_covariance = (slack / noise) ** 2 * np.eye(3)
    options = pycolmap.BundleAdjustmentOptions(refine_sensor_from_rig=False, print_summary=False)
    options.refine_extra_params = lenses
    # From one direction, a longer lens and a taller scene give the very same photos.
    options.refine_focal_length = lenses and not look_one_way(model)
    options.ceres.loss_function_type, options.ceres.loss_function_scale = pycolmap.LossFunctionType.CAUCHY, 2 * noise
    options.ceres.solver_options.function_tolerance, options.ceres.solver_options.max_num_iterations = 1e-4, 30
    # Past 1,000 photos COLMAP would choose an iterative solver, which is several times as slow on a long survey.
    options.ceres.max_num_images_direct_sparse_cpu_solver = 10_000
    held = pycolmap.PosePriorBundleAdjustmentOptions()
    held.alignment_ransac.random_seed = 0
    pycolmap.create_pose_prior_bundle_adjuster(options, held, config, priors, model).solve()

    moved, results = {model.image(k).frame_id for k in free}, list(shots)
    for k, image in model.images.items():
        if image.frame_id in moved:
            pose, lens = image.cam_from_world().matrix(), shots[k].lens
            results[k] = shots[k].posed(
                pose[:, :3], pose[:, 3], _changed(lens, shared[k], image.camera) if lenses else lens
            )
    return results


def _shared_lenses(lenses: Sequence[pycolmap.Camera]) -> list[pycolmap.Camera]:
    """For each, the first that is nearly the same. A phone's changes as it focuses, and one photo cannot fix it."""
    firsts: dict[object, pycolmap.Camera] = {}
    kinds = ((lens.model_name, lens.width, lens.height, *lens.params[lens.extra_params_idxs()]) for lens in lenses)
    zooms = (round(np.log(lens.mean_focal_length() / lenses[0].mean_focal_length()) / 0.1) for lens in lenses)
    return [firsts.setdefault(key, lens) for key, lens in zip(zip(kinds, zooms), lenses)]


def _changed(own: pycolmap.Camera, before: pycolmap.Camera, after: pycolmap.Camera) -> pycolmap.Camera:
    """A photo's `own` lens, changed as the one that it shares was."""
    params, focals, extras = _adjustable(own).params.copy(), after.focal_length_idxs(), after.extra_params_idxs()
    params[focals] *= after.params[focals] / before.params[focals]
    params[extras] = after.params[extras]
    return pycolmap.Camera(model=after.model, width=own.width, height=own.height, params=params)


def _model(shots: Sequence[Shot], lenses: Sequence[pycolmap.Camera], sightings: Sightings) -> pycolmap.Reconstruction:
    """Image k is shot k as `lenses[k]` would have taken it. A panorama's faces are a rig."""

    def keypoints(k: int) -> np.ndarray:
        change = lenses[k].calibration_matrix() @ np.linalg.inv(shots[k].lens.calibration_matrix())
        return sightings.pixels[bounds[k] : bounds[k + 1]] @ change[:2, :2].T + change[:2, 2]

    model, numbers = pycolmap.Reconstruction(), dict[object, int]()
    bounds = np.searchsorted(sightings.photos, np.arange(len(shots) + 1))
    firsts = [k for k, shot in enumerate(shots) if not shot.face]
    for first, end in zip(firsts, [*firsts[1:], len(shots)]):
        camera, key = shots[first].camera, (id(lenses[first]), end - first)
        if (rig := numbers.get(key)) is None:
            rig = numbers[key] = _add_rig(model, lenses[first], end - first)
        frame = pycolmap.Frame(frame_id=first, rig_id=rig, rig_from_world=_rigid(camera.rotation, camera.translation))
        images = [pycolmap.Image(str(k), keypoints(k), rig + k - first, k) for k in range(first, end)]
        for image in images:
            image.frame_id = first
            frame.add_data_id(image.data_id)
        model.add_frame(frame)
        for image in images:
            model.add_image(image)

    points, order = sightings.triangulate(shots)[0], np.argsort(sightings.tracks, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(sightings.tracks))[:-1])
    room = np.full(len(shots), _TRACKS_PER_PHOTO)
    for track in sorted(range(len(points)), key=lambda track: -len(members[track])):
        photos = sightings.photos[members[track]]
        if np.diff(photos).all() and room[photos].max() > 0:  # A photo cannot show a point twice.
            room[photos] -= 1
            seen = map(pycolmap.TrackElement, photos.tolist(), (members[track] - bounds[photos]).tolist())
            model.add_point3D(points[track], pycolmap.Track(list(seen)))
    return model


def _add_rig(model: pycolmap.Reconstruction, lens: pycolmap.Camera, faces: int) -> int:
    """Returns its number, from which its cameras are numbered too."""
    rig = pycolmap.Rig(rig_id=model.num_cameras())
    for face in range(faces):
        model.add_camera(camera := pycolmap.Camera(lens.todict() | {"camera_id": rig.rig_id + face}))
        if face:
            rig.add_sensor(camera.sensor_id, _rigid(FACES[face], np.zeros(3)))
        else:
            rig.add_ref_sensor(camera.sensor_id)
    model.add_rig(rig)
    return rig.rig_id


def _rigid(rotation: np.ndarray, translation: np.ndarray) -> pycolmap.Rigid3d:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rotation), translation)


def _adjustable(lens: pycolmap.Camera) -> pycolmap.Camera:
    """The same lens in a model with distortion, but not with more terms than photos can fix."""
    terms = lens.params[lens.extra_params_idxs()]
    if lens.model_name not in ("SIMPLE_PINHOLE", "PINHOLE", "FULL_OPENCV") or terms[4:].any():
        return lens
    pinhole = lens.focal_length_x, lens.focal_length_y, lens.principal_point_x, lens.principal_point_y
    params = [*pinhole, *np.pad(terms, (0, 4))[:4]]
    return pycolmap.Camera(model="OPENCV", width=lens.width, height=lens.height, params=params)
