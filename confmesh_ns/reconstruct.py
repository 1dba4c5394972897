"""`confmesh reconstruct` and `confmesh mesh`: poses, training and export in one go."""

from pathlib import Path

from confmesh_ns.capture import has_poses
from confmesh_ns.errors import InputError
from confmesh_ns.export.run import export
from confmesh_ns.files import make_folder
from confmesh_ns.settings import ExportSettings, TrainingSettings
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.runs import open_run
from confmesh_ns.studio.unattended import configure, name_after_input, train_or_resume

_REFINING_PASSES = 8


def reconstruct(
    data: Path, output: Path, work_dir: Path, training: TrainingSettings, settings: ExportSettings, viewer: bool
) -> None:
    config = configure(data, work_dir, training, viewer=viewer)
    name_after_input(config, [], training)
    _finish(config, settings, output)


def mesh_splat(
    splat: Path,
    transform: Path | None,
    data: Path,
    output: Path,
    work_dir: Path,
    training: TrainingSettings,
    settings: ExportSettings,
) -> None:
    files = [path.resolve() for path in (splat, transform) if path]
    if missing := [path for path in files if not path.is_file()]:
        raise InputError(f"{missing[0]} does not exist.")
    if output.resolve() == files[0]:
        raise InputError(f"the mesh would replace {splat}. Choose another --output.")
    if not has_poses(data):
        raise InputError(f"no poses in {data}. It must be the COLMAP model or transforms.json that trained the splat.")
    config = configure(data, work_dir, training)
    model = config.pipeline.model
    config.passes = min(config.passes, _REFINING_PASSES)
    model.seeds.splat, model.seeds.splat_transform = files[0], transform and files[1]
    model.sh_degree_every = 0
    name_after_input(config, files, training)
    _finish(config, settings, output)


def _finish(config: ConfmeshTrainerConfig, settings: ExportSettings, output: Path) -> None:
    make_folder(output.parent)
    export(open_run(train_or_resume(config)).as_asked(settings), settings, output)
