"""The steps of an export."""

from pathlib import Path

import numpy as np

from confmesh_ns.export.contraction import Contraction
from confmesh_ns.export.decimate import decimated, decimated_solid
from confmesh_ns.export.formats import write_mesh
from confmesh_ns.export.picture import picture
from confmesh_ns.export.source import Palette, Source
from confmesh_ns.export.tidy import tidied
from confmesh_ns.files import whole_or_nothing
from confmesh_ns.meshing import Mesh
from confmesh_ns.progress import say
from confmesh_ns.settings import ExportSettings


def export(source: Source, settings: ExportSettings, path: Path) -> None:
    save(finished_mesh(source, settings), source, settings, path)


def finished_mesh(source: Source, settings: ExportSettings) -> Mesh:
    mesh = tidied(source.mesh(settings), settings)
    if settings.watertight:
        return decimated_solid(mesh, settings.face_limit)
    return decimated(mesh, settings.face_limit, Contraction.around(source.survey.cameras))[0]


def save(mesh: Mesh, source: Palette, settings: ExportSettings, path: Path) -> None:
    """With a texture if the format holds one, and with a picture beside it."""
    if settings.textured:
        from confmesh_ns.export.texture import textured

        mesh = textured(mesh, source, settings.num_pixels_per_side)
    written = write_mesh(mesh, source.survey, path)
    extent = " × ".join(f"{side:.4g}" for side in np.ptp(written.vertices, axis=0))
    unit = "m" if source.survey.gps_origin else "in the poses' units"
    say(f"Saved {path}: {len(mesh.faces):,} faces, {path.stat().st_size / 1e6:.1f} MB, {extent} {unit}.")
    with whole_or_nothing(preview := path.with_name(f"{path.name}.png")) as partial:
        picture(mesh, source.survey.cameras).save(partial, compress_level=3)
    say(f"See {preview}. What is red on its right is doubtful, and worth more photos.")
