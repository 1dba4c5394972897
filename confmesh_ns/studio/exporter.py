"""`ns-export confmesh-mesh`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Union

import tyro

from confmesh_ns.errors import exit_on_input_error
from confmesh_ns.files import make_folder
from confmesh_ns.settings import ExportSettings


@dataclass(kw_only=True)
class ExportConfmeshMesh(ExportSettings):
    """Export a confmesh run as a mesh, at the scale of the input poses."""

    load_config: Path
    """Path to the run's config.yml."""
    output_dir: Path
    """Path to the output directory."""
    data: Path | None = None
    """Where the photos are, if they have moved. The mesh is refined and coloured from them."""

    def main(self) -> None:
        from confmesh_ns.export.run import export
        from confmesh_ns.kernels.memory import keep_freed_memory, stop_scanning_imports
        from confmesh_ns.studio.runs import open_run

        keep_freed_memory()
        stop_scanning_imports()
        with exit_on_input_error():
            path = self.output_dir / self.file_name
            settings = self.for_file(path)
            scene = open_run(self.load_config, self.data)
            make_folder(self.output_dir)
            export(scene.as_asked(settings), settings, path)


def add_to_ns_export() -> None:
    """ns-export has no registry. But it loads method plugins while it is being imported, which is our way in."""
    for name in ("nerfstudio.scripts.exporter", "__main__"):
        module: Any = sys.modules.get(name)
        if getattr(getattr(module, "__spec__", None), "name", None) == "nerfstudio.scripts.exporter":
            module.tyro = SimpleNamespace(**{**vars(tyro), "cli": _cli_with_our_command})


def _cli_with_our_command(commands: Any, **kwargs: Any) -> Any:
    ours = Annotated[ExportConfmeshMesh, tyro.conf.subcommand(name="confmesh-mesh")]
    return tyro.cli(Union[commands, ours], **kwargs)  # noqa: UP007
