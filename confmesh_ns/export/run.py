"""The last stages: mesh, refine, decimate, colour and write."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from confmesh_ns.export.formats import in_input_frame, write_mesh
from confmesh_ns.export.normal_map import with_normal_map
from confmesh_ns.export.picture import picture
from confmesh_ns.export.source import Palette, Source, footprints_at
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import face_pixels
from confmesh_ns.remeshing.decimate import decimated
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.files import whole_or_nothing
from confmesh_ns.system.progress import say


def export(source: Source, settings: ExportSettings, path: Path | None) -> Mesh:
    """Returns the mesh in the frame of the input's poses, and writes it to `path` unless that is None."""
    whole = source.refined_mesh(settings)
    mesh = coloured(within_face_limit(whole, source, settings), whole, source, settings)
    if path:
        write(mesh, source, path)
    return in_input_frame(mesh, source.survey.frame)


def within_face_limit(mesh: Mesh, source: Palette, settings: ExportSettings) -> Mesh:
    """The mesh decimated to the settings' limit, with the least error in the photos' pixels."""
    draft = Draft.of(mesh, footprints_at(mesh.vertices, source))
    return decimated(draft, settings.face_limit, closed=settings.watertight).finished(mesh)


def coloured(mesh: Mesh, whole: Mesh, source: Palette, settings: ExportSettings) -> Mesh:
    """The mesh with the photos' colours, in a texture if the format holds one. `whole` is it before decimation."""
    if settings.textured:
        from confmesh_ns.export.texture import textured

        mesh = textured(mesh, source, settings.num_pixels_per_side)
        return with_normal_map(mesh, whole) if settings.lit else mesh
    if settings.format == "stl":
        return mesh
    # A vertex stands for the surface around it, so the photos are shrunk to about a pixel for each.
    pixels = face_pixels(mesh.vertices, mesh.faces, footprints_at(mesh.vertices, source))
    return replace(mesh, colours=source.colours(mesh.vertices, mesh.normals, max(np.sqrt(np.median(pixels)), 1)))


def write(mesh: Mesh, source: Palette, path: Path) -> None:
    """Saves a mesh that is in the trained frame, with a picture beside it."""
    written = write_mesh(mesh, source.survey, path)
    extent = " × ".join(f"{side:.4g}" for side in np.ptp(written.vertices, axis=0))
    unit = "m" if source.survey.gps_origin else "in the poses' units"
    say(f"Saved {path}: {len(mesh.faces):,} faces, {path.stat().st_size / 1e6:.1f} MB, {extent} {unit}.")
    with whole_or_nothing(preview := path.with_name(f"{path.name}.png")) as partial:
        picture(mesh, source.survey.cameras).save(partial, compress_level=3)
    say(f"See {preview}. What is red on its right is doubtful, and worth more photos.")
