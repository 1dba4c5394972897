"""`ns-export confmesh-mesh`."""

from dataclasses import dataclass
from pathlib import Path

from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.files import require_writable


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
        from confmesh_ns.studio.runs import open_run
        from confmesh_ns.system.memory import keep_freed_memory, stop_scanning_imports

        keep_freed_memory()
        stop_scanning_imports()
        path = self.output_dir / self.file_name
        settings = self.for_file(path)
        scene = open_run(self.load_config, self.data)
        require_writable(self.output_dir)
        export(scene.as_asked(settings), settings, path)
