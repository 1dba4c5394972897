"""`confmesh evaluate`."""

from pathlib import Path

import numpy as np

from confmesh_ns.evaluation.comparison import Comparison
from confmesh_ns.evaluation.surface import Surface
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say


def run_evaluation(
    mesh: Path, truth: Path, threshold: float | None, ignore_beyond: float | None, poses: Path | None, folder: Path
) -> None:
    """Takes the arguments of `confmesh evaluate`, prints the scores and saves them in `folder`."""
    if threshold is not None and not threshold > 0:
        raise InputError(f"--threshold must be above 0, not {threshold}.")
    if truth.is_dir() != (poses is not None):
        raise InputError("--poses goes with a Tanks and Temples scene's folder as the truth, and that needs it.")
    if poses is not None:
        from confmesh_ns.evaluation.tanks_and_temples import compare_with_scene

        if ignore_beyond is not None:
            raise InputError("--ignore-beyond is not part of the Tanks and Temples protocol.")
        comparison = compare_with_scene(Surface.read(mesh), truth, poses, threshold)
    else:
        true_surface = Surface.read(truth)
        threshold = threshold or float(np.linalg.norm(np.ptp(true_surface.points, axis=0))) / 500
        comparison = Comparison.of(Surface.read(mesh), true_surface, threshold, ignore_beyond)
    comparison.save(folder)
    say("  ".join(f"{name} {value:.4g}" for name, value in comparison.scores().items()))
    say(f"See {folder}")
