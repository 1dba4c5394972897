"""From photos to a mesh, stage by stage: find the input, pose, plan, train, mesh, refine, write."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from confmesh_ns.capture.input import Input, find_input
from confmesh_ns.export.destination import require_no_input
from confmesh_ns.export.run import export
from confmesh_ns.export.source import crop_box
from confmesh_ns.losses.custom import CustomLoss
from confmesh_ns.pipeline.options import as_settings, for_output
from confmesh_ns.pipeline.result import Result
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.posing.markers import metres_per_unit
from confmesh_ns.posing.pose import pose
from confmesh_ns.settings import BlockSettings, ExportSettings, TrainingSettings, in_metres
from confmesh_ns.studio.config import LOOPBACK
from confmesh_ns.studio.job import Job
from confmesh_ns.studio.runs import open_run
from confmesh_ns.studio.unattended import plan, train
from confmesh_ns.subject.aim import find_aim
from confmesh_ns.subject.framing import framed
from confmesh_ns.system.errors import InputError, naming_files, refuse_any
from confmesh_ns.system.files import real_path, require_writable
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import current_report, reporting, stage

_SCOUTING_SIZE = 400


@naming_files()
@reporting()
def reconstruct(
    data: str | Path,
    output: str | Path | None = None,
    *,
    work_dir: str | Path = "outputs",
    viewer: bool = False,
    port: int = 7007,
    keep_viewer: bool = False,
    losses: Mapping[str, CustomLoss] | None = None,
    **options: Any,
) -> Result:
    """Makes a mesh of photos or a video. A repeated call goes on from the last checkpoint, or uses the finished run.

    Args:
        data: A folder of photos, with or without poses, or a video.
        output: The file to write: .ply, .glb, .obj, .stl or .3mf. With None the mesh is only returned.
        work_dir: Where the poses and the trained run are kept.
        viewer: Show the work in a browser, and then the mesh.
        port: The viewer's port, or the next free one.
        keep_viewer: Do not return until Ctrl-C, so that the mesh can be measured in the viewer.
        losses: Further losses by name. Each takes a `TrainingStep` and returns a scalar tensor. A call with these
            always trains anew, as there is no telling whether a function has changed.
        options: The flags of `confmesh reconstruct` with underscores, such as `preset="fast"` or `watertight=True`.

    Raises:
        InputError: The input or the options cannot give a mesh.
        KeyboardInterrupt: After Ctrl-C, once training has saved a checkpoint.
    """
    training, settings, split = as_settings(options, TrainingSettings, ExportSettings, BlockSettings)
    settings, output = for_output(settings, output)
    training.check()
    split.check(settings, viewer)
    refuse_any(
        {
            "losses do not go with blocks": bool(losses and split.blocks),
            "tiles need an output to be written beside": split.tiles and output is None,
        }
    )
    choose_device()  # A GPU that cannot be used should stop us before the poses are found.
    found = find_input(Path(data))

    def work() -> Result:
        job = replace(_posed_job(found, work_dir, training, output), viewer=viewer, losses=losses or {})
        return _mesh_of(job, settings, split, output)

    return _in_viewer(work, output, port, keep_viewer) if viewer else work()


@naming_files()
@reporting()
def mesh_splat(
    splat: str | Path,
    data: str | Path,
    output: str | Path | None = None,
    *,
    transform: str | Path | None = None,
    work_dir: str | Path = "outputs",
    **options: Any,
) -> Result:
    """As `reconstruct`, but from a Gaussian splat that was trained elsewhere, after some further training.

    Args:
        splat: Its PLY file.
        data: The posed photos that it was trained on.
        output: The file to write. With None the mesh is only returned.
        transform: For a splat that nerfstudio exported, its run's dataparser_transforms.json.
        work_dir: Where the run is kept.
        options: The flags of `confmesh mesh`, with underscores.
    """
    training, settings = as_settings(options, TrainingSettings, ExportSettings)
    settings, output = for_output(settings, output)
    training.check()
    files = [real_path(path) for path in (splat, transform) if path]
    refuse_any({f"{path} does not exist": not path.is_file() for path in files})
    if output:
        require_no_input(output, files)
    found = find_input(Path(data))
    if not found.has_poses:
        raise InputError(f"no poses in {data}. It must be the COLMAP model or transforms.json that trained the splat.")
    job = _posed_job(found, work_dir, training, output, control=False)  # The splat is in the frame of the poses.
    job = replace(job, splat=files[0], splat_transform=files[1] if transform else None)
    return _train_and_export(job, settings, output)


def _posed_job(
    found: Input, work_dir: str | Path, training: TrainingSettings, output: Path | None, *, control: bool = True
) -> Job:
    """An output that cannot or must not be written stops us here, and not after training."""
    if output:
        require_writable(output.parent)
    folder = real_path(work_dir) / found.name
    posed = pose(found, folder / "poses", check=training.check_poses, refine=training.refine_poses, control=control)
    if output:
        require_no_input(output, [*map(Path, current_report().pose_files), *posed.capture.files()])
    return Job(posed, folder, training)


def _in_viewer(work: Callable[[], Result], output: Path | None, port: int, keep: bool) -> Result:
    from confmesh_ns.studio.viewer import retire_viewer
    from confmesh_ns.viewer.inspector import inspect
    from confmesh_ns.viewer.page import serving, stay
    from confmesh_ns.viewer.saved_mesh import SavedMesh

    with serving(LOOPBACK, port) as server:
        result = work()
        retire_viewer(server)
        record = {"up": result.report.up, "report": asdict(result.report)}
        inspect(server, SavedMesh.read(output) if output else SavedMesh(result.mesh, record, None))
        if keep:
            stay()
    return result


def _mesh_of(job: Job, settings: ExportSettings, split: BlockSettings, output: Path | None) -> Result:
    if settings.marker_size:  # Markers that cannot be found should stop us before training.
        metres_per_unit(job.posed.capture.shots, in_metres(settings.marker_size))
    if settings.object and not crop_box(settings):
        job = _on_subject(job)
    if split.blocks:
        from confmesh_ns.blocks.run import reconstruct_in_blocks

        return reconstruct_in_blocks(job, settings, split, output)
    return _train_and_export(job, settings, output)


def _on_subject(job: Job) -> Job:
    """The job with its photos cut down to their subject, which a short run on small photos finds."""
    find_aim(job.posed.capture.cameras)
    say("A short run comes first, to find the subject.")
    size = min(job.training.max_image_size or _SCOUTING_SIZE, _SCOUTING_SIZE)
    rough = replace(job.training, preset="fast", max_num_iterations=None, max_image_size=size, budget=None)
    with stage("a short run"), reporting():
        run = train(plan(Job(job.posed, job.folder, rough)))
        points = open_run(run / "config.yml", job.posed.path).subject()[1]
    return replace(job, posed=replace(job.posed, capture=framed(job.posed.capture, job.posed.frame.to_input(points))))


def _train_and_export(job: Job, settings: ExportSettings, output: Path | None) -> Result:
    run = train(plan(job))
    scene = open_run(run / "config.yml", job.posed.path)
    scene.report.include(current_report())
    return Result(*export(scene.as_asked(settings), settings, output), run)
