"""`ns-export confmesh-mesh`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

import tyro
import yaml

from confmesh_ns.errors import InputError, exit_on_input_error

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshTrainerConfig


@dataclass
class ExportConfmeshMesh:
    """Export a confmesh run as mesh.ply, in the frame and scale of the input poses."""

    load_config: Path
    """Path to the run's config.yml."""
    output_dir: Path
    """Path to the output directory."""
    rule: Literal["vote", "paper"] | None = None
    """Whether the views vote on what is empty, or any one of them decides. By default, as the run has it."""
    min_views: int | None = None
    """Drop faces that fewer views see. By default, as the run has it."""

    def main(self) -> None:
        with exit_on_input_error():
            self.export()

    def export(self) -> None:
        from confmesh_ns.devices import choose_device
        from confmesh_ns.meshing import extract_mesh
        from confmesh_ns.meshing.ply import write_ply
        from confmesh_ns.progress import say
        from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
        from confmesh_ns.studio.model import saved_scene

        config = _read_config(self.load_config)
        checkpoint = read_checkpoint(find_checkpoint(self.load_config.parent / config.relative_model_dir))
        try:
            self.output_dir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.output_dir} cannot be made: {error.strerror}.") from error
        gaussians, survey = saved_scene(checkpoint["pipeline"])
        overrides = {name: value for name in ("rule", "min_views") if (value := getattr(self, name)) is not None}
        settings = replace(config.pipeline.model.mesh, **overrides)
        mesh = extract_mesh(gaussians.to(choose_device()), survey.cameras, settings)
        frame = survey.frame
        mesh = replace(mesh, vertices=frame.to_input(mesh.vertices), normals=mesh.normals @ frame.rotation)
        write_ply(mesh, self.output_dir / "mesh.ply")
        say(f"Saved {len(mesh.faces):,} faces to {self.output_dir / 'mesh.ply'}")


def _read_config(path: Path) -> "ConfmeshTrainerConfig":
    from confmesh_ns.studio.config import ConfmeshTrainerConfig

    if not path.is_file():
        raise InputError(f"{path} is not a file. Pass the config.yml that ns-train printed.")
    try:
        config = yaml.load(path.read_bytes(), Loader=yaml.Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    if not isinstance(config, ConfmeshTrainerConfig):
        raise InputError(f"{path} is not the config of a confmesh run.")
    return config


def add_to_ns_export() -> None:
    """ns-export has no registry. But it loads method plugins while it is being imported, which is our way in."""
    for name in ("nerfstudio.scripts.exporter", "__main__"):
        module: Any = sys.modules.get(name)
        if getattr(getattr(module, "__spec__", None), "name", None) == "nerfstudio.scripts.exporter":
            module.tyro = SimpleNamespace(**{**vars(tyro), "cli": _cli_with_our_command})


def _cli_with_our_command(commands: Any, **kwargs: Any) -> Any:
    ours = Annotated[ExportConfmeshMesh, tyro.conf.subcommand(name="confmesh-mesh")]
    return tyro.cli(Union[commands, ours], **kwargs)  # noqa: UP007
