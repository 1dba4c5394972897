"""`confmesh …`. Each command imports what it needs only when it runs, so that --help is instant."""

from pathlib import Path
from typing import Any

import tyro

from confmesh_ns.errors import exit_on_input_error


def demo(output_dir: Path = Path("demo"), steps: int = 500) -> None:
    """Make a small scene with a known surface, train on it, export its mesh and save a picture.

    Args:
        output_dir: Where the scene, the run, mesh.ply and mesh.png go.
        steps: How long to train.
    """
    from confmesh_ns.demo.run import run_demo

    run_demo(output_dir, steps)


def evaluate(
    mesh: tyro.conf.Positional[Path],
    truth: tyro.conf.Positional[Path],
    threshold: float | None = None,
    ignore_beyond: float | None = None,
    poses: Path | None = None,
    output_dir: Path = Path("evaluation"),
) -> None:
    """Score a mesh against the true surface: precision, recall, F1 and Chamfer distance.

    Args:
        mesh: The mesh to score.
        truth: A point cloud or mesh in the same frame, or a scene's folder from Tanks and Temples.
        threshold: The distance that counts as right. By default a 500th of the truth's diagonal, or the
            Tanks and Temples scene's own.
        ignore_beyond: Leave out parts of the mesh that are further than this from the truth, for a partial scan.
        poses: For Tanks and Temples, the capture that the mesh was made from. Its cameras align the two.
        output_dir: Where scores.json, curve.png and the error-coloured precision.ply and recall.ply go.
    """
    from confmesh_ns.evaluation.run import run_evaluation

    run_evaluation(mesh, truth, threshold, ignore_beyond, poses, output_dir)


def main() -> None:
    with exit_on_input_error():
        commands: dict[str, Any] = {"demo": demo, "evaluate": evaluate}
        tyro.extras.subcommand_cli_from_dict(commands, description="Accurate unbounded meshes from photos.")
