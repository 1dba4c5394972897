"""Distances between a mesh and the truth, both ways, and what is reported of them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import open3d as o3d
from matplotlib import colormaps
from matplotlib.figure import Figure

from confmesh_ns.evaluation.surface import Surface
from confmesh_ns.system.errors import InputError

_SAMPLES = 2_000_000


@dataclass(frozen=True)
class Comparison:
    """The distances from points on a mesh to the truth, and from points of the truth to the mesh."""

    threshold: float
    mesh_points: np.ndarray
    to_truth: np.ndarray
    truth_points: np.ndarray
    to_mesh: np.ndarray

    @staticmethod
    def of(mesh: Surface, truth: Surface, threshold: float, ignore_beyond: float | None = None) -> "Comparison":
        mesh_points, truth_points = (surface.sample(threshold / 2, _SAMPLES) for surface in (mesh, truth))
        to_truth = truth.distances(mesh_points)
        kept = to_truth <= (np.inf if ignore_beyond is None else ignore_beyond)
        if not kept.any():
            raise InputError(f"no part of the mesh is within {ignore_beyond} of the truth. Are they in one frame?")
        return Comparison(threshold, mesh_points[kept], to_truth[kept], truth_points, mesh.distances(truth_points))

    def scores(self, threshold: float | None = None) -> dict[str, float]:
        """Precision, recall and F1 within `threshold`, and the Chamfer distance: the mean of the two mean distances."""
        threshold = self.threshold if threshold is None else threshold
        precision, recall = float((self.to_truth < threshold).mean()), float((self.to_mesh < threshold).mean())
        return {
            "threshold": threshold,
            "precision": precision,
            "recall": recall,
            "f1": 2 * precision * recall / max(precision + recall, 1e-12),
            "chamfer": float(self.to_truth.mean() + self.to_mesh.mean()) / 2,
        }

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "scores.json").write_text(json.dumps(self.scores(), indent=2))
        sides = ("precision", self.mesh_points, self.to_truth), ("recall", self.truth_points, self.to_mesh)
        for name, points, distances in sides:
            cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
            cloud.colors = o3d.utility.Vector3dVector(colormaps["hot_r"](distances / (3 * self.threshold))[:, :3])
            o3d.io.write_point_cloud(str(folder / f"{name}.ply"), cloud)

        curve = [self.scores(threshold) for threshold in np.linspace(0, 5 * self.threshold, 51)]
        figure = Figure(layout="constrained")
        axes = figure.add_subplot(xlabel="distance", ylabel="share within it", ylim=(0, 1.02))
        for name in ("precision", "recall", "f1"):
            axes.plot([scores["threshold"] for scores in curve], [scores[name] for scores in curve], label=name)
        axes.axvline(self.threshold, color="grey", linestyle="--")
        axes.legend(loc="lower right")
        figure.savefig(folder / "curve.png")
