"""`confmesh …`. Each command imports what it needs only when it runs, so that --help is instant."""

import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import tyro

import confmesh_ns
from confmesh_ns.settings import BlockSettings, ExportSettings, TrainingSettings
from confmesh_ns.system.errors import InputError, naming_files
from confmesh_ns.system.memory import scan_old_objects_seldom
from confmesh_ns.system.progress import is_attended

_Training = Annotated[TrainingSettings, tyro.conf.OmitArgPrefixes]
_Export = Annotated[ExportSettings, tyro.conf.OmitArgPrefixes]
_Blocks = Annotated[BlockSettings, tyro.conf.OmitArgPrefixes]


def reconstruct(
    input: tyro.conf.Positional[Path],
    training: _Training,
    export: _Export,
    blocks: _Blocks,
    output: Path | None = None,
    work_dir: Path = Path("outputs"),
    viewer: bool = False,
    port: int = 7007,
) -> None:
    """From photos or a video to a mesh. After an interruption, the same command goes on where it stopped.

    Args:
        input: A folder of photos, with or without poses, or a video.
        output: The mesh to write: .ply, .glb, .obj, .stl or .3mf. By default mesh.ply.
        work_dir: Where the poses and the trained run are kept.
        viewer: Show the work in a browser, and then the mesh. In a terminal it stays open until Ctrl-C.
        port: The viewer's port, or the next free one.
    """
    options = vars(training) | vars(export) | vars(blocks)
    output = _checked(output, export, input)
    stays = viewer and is_attended()
    confmesh_ns.reconstruct(input, output, work_dir=work_dir, viewer=viewer, port=port, keep_viewer=stays, **options)


def mesh(
    splat: tyro.conf.Positional[Path],
    data: Path,
    training: _Training,
    export: _Export,
    transform: Path | None = None,
    output: Path | None = None,
    work_dir: Path = Path("outputs"),
) -> None:
    """Mesh a Gaussian splat that was trained elsewhere, after some further training.

    Args:
        splat: Its PLY file.
        data: The posed photos that it was trained on.
        transform: For a splat that nerfstudio exported, its run's dataparser_transforms.json.
        output: The mesh to write: .ply, .glb, .obj, .stl or .3mf. By default mesh.ply.
        work_dir: Where the run is kept.
    """
    output = _checked(output, export, data)
    confmesh_ns.mesh_splat(splat, data, output, transform=transform, work_dir=work_dir, **vars(training) | vars(export))


def _checked(output: Path | None, export: ExportSettings, data: Path) -> Path:
    """The file to write. A mistyped option is refused here, before seconds are spent on imports."""
    export.for_file(path := output or Path(export.file_name))
    if output is None:
        from confmesh_ns.export.destination import require_ours

        require_ours(path, data)
    return path


def view(mesh: tyro.conf.Positional[Path], host: str = "127.0.0.1", port: int = 7007) -> None:
    """Open a finished mesh in a browser.

    Args:
        mesh: A PLY, GLB, OBJ, STL or 3MF file.
        host: The address to listen on.
        port: The port to listen on, or the next free one.
    """
    from confmesh_ns.viewer.inspector import view

    view(mesh, host, port)


def markers(output: Path = Path("markers.pdf")) -> None:
    """Write a sheet of markers to print and photograph with the subject. They give the mesh its real size.

    Args:
        output: A PDF or PNG file, for A4 or Letter paper.
    """
    from confmesh_ns.posing.markers import write_sheet

    write_sheet(output)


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
    warnings.filterwarnings("ignore", category=FutureWarning)  # nerfstudio's use of torch, which users cannot change.
    os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")  # Or nerfstudio loads torch's compiler, which we never call.
    scan_old_objects_seldom()
    if sys.argv[1:] == ["--version"]:
        from importlib.metadata import version

        print(f"confmesh {version('confmesh')}")
        return
    commands: dict[str, Any] = {
        command.__name__: command for command in (reconstruct, mesh, view, markers, evaluate, demo)
    }
    try:
        description = "Accurate unbounded meshes from photos. --version prints the version."
        with naming_files():
            tyro.extras.subcommand_cli_from_dict(commands, description=description)
    except InputError as error:
        raise SystemExit(f"confmesh: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
