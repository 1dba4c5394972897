"""`confmesh …`. Each command imports what it needs only when it runs, so that --help is instant."""

from pathlib import Path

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


def main() -> None:
    with exit_on_input_error():
        tyro.extras.subcommand_cli_from_dict({"demo": demo}, description="Accurate unbounded meshes from photos.")
