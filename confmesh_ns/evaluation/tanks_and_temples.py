"""The Tanks and Temples protocol: align by the cameras, refine by ICP, crop, thin out, and compare points."""

from pathlib import Path
from typing import Any

import numpy as np
import open3d as o3d

from confmesh_ns.capture import read_capture
from confmesh_ns.evaluation.comparison import Comparison
from confmesh_ns.evaluation.surface import Surface
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import with_progress

THRESHOLDS = {
    "Barn": 0.01, "Caterpillar": 0.005, "Church": 0.025, "Courthouse": 0.025, "Ignatius": 0.003, "Meetingroom": 0.01,
    "Truck": 0.005,
}  # fmt: skip
"""In metres."""

_ICP_ROUNDS = [(1, 80), (0.5, 20), (0, 2)]
"""The voxel size and the furthest match, in thresholds. With no voxels, every nth point is kept."""
_UNIFORM_POINTS = 4_000_000
_CAMERA_TOLERANCE = 0.2
_registration = o3d.pipelines.registration
_CONVERGENCE = _registration.ICPConvergenceCriteria(relative_fitness=1e-6, relative_rmse=20, max_iteration=30)
"""The data set's toolbox passes its 20 iterations in the place of the relative error, and so allows the default 30."""


def compare_with_scene(mesh: Surface, folder: Path, poses: Path, threshold: float | None) -> Comparison:
    """Compares a mesh's vertices with the scan in a scene's `folder`. The mesh was made from the capture `poses`."""
    name = folder.resolve().name
    scan, crop, log, alignment = (folder / f"{name}{end}" for end in (".ply", ".json", "_COLMAP_SfM.log", "_trans.txt"))
    if missing := [path.name for path in (scan, crop, log, alignment) if not path.is_file()]:
        raise InputError(f"{folder} is not a Tanks and Temples scene: it lacks {', '.join(missing)}.")
    if threshold is None and name not in THRESHOLDS:
        raise InputError(f"{name} is not one of {', '.join(THRESHOLDS)}, so it needs a --threshold.")
    threshold = threshold or THRESHOLDS[name]
    volume = o3d.visualization.read_selection_polygon_volume(str(crop))
    truth = volume.crop_point_cloud(_cloud(Surface.read(scan).points))

    to_truth = _align_cameras(poses, log, np.loadtxt(alignment))
    samples = _cloud(mesh.points @ to_truth[:3, :3].T + to_truth[:3, 3])
    for voxel, reach in with_progress(_ICP_ROUNDS, "Aligning"):
        pair = (_thinned(cloud, voxel * threshold) for cloud in (volume.crop_point_cloud(samples), truth))
        found = _registration.registration_icp(*pair, reach * threshold, np.eye(4), _similarity(), _CONVERGENCE)
        samples.transform(found.transformation)
    ours, theirs = (cloud.voxel_down_sample(threshold / 2) for cloud in (volume.crop_point_cloud(samples), truth))
    if ours.is_empty():
        raise InputError(f"none of the mesh is inside the crop volume. Was it made from {poses}?")
    return Comparison.of(Surface(np.asarray(ours.points)), Surface(np.asarray(theirs.points)), threshold)


def _align_cameras(poses: Path, log: Path, reference_to_truth: np.ndarray) -> np.ndarray:
    """The data set numbers its photos from 1, in the order of its trajectory."""
    trajectory = o3d.io.read_pinhole_camera_trajectory(str(log)).parameters
    reference = _cloud(np.array([np.linalg.inv(camera.extrinsic)[:3, 3] for camera in trajectory]).reshape(-1, 3))
    shots = read_capture(poses).shots
    numbers = [int(shot.path.stem) - 1 if shot.path.stem.isdigit() else -1 for shot in shots]
    if len(shots) == len(trajectory):
        numbers = list(range(len(shots)))
    elif not 0 <= min(numbers) <= max(numbers) < len(trajectory):
        raise InputError(f"the {len(shots)} photos in {poses} cannot be paired with the {len(trajectory)} in {log}.")
    o3d.utility.random.seed(0)
    found = _registration.registration_ransac_based_on_correspondence(
        _cloud(np.array([shot.camera.centre for shot in shots])),
        reference.transform(reference_to_truth),
        o3d.utility.Vector2iVector(list(enumerate(numbers))),
        _CAMERA_TOLERANCE,
        _similarity(),
        min(6, len(shots)),
    )
    if found.fitness < 0.5:
        raise InputError(f"the cameras in {poses} do not follow the path in {log}.")
    return np.asarray(found.transformation)


def _thinned(cloud: Any, voxel: float) -> Any:
    if voxel:
        return cloud.voxel_down_sample(voxel)
    return cloud.uniform_down_sample(max(round(len(cloud.points) / _UNIFORM_POINTS), 1))


def _cloud(points: np.ndarray) -> Any:
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(np.array(points, np.float64)))


def _similarity() -> Any:
    return _registration.TransformationEstimationPointToPoint(with_scaling=True)
