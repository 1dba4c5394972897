"""The last stages: mesh, refine, decimate, colour and write."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from confmesh_ns.checks.surface import require_explained
from confmesh_ns.export.destination import require_no_input
from confmesh_ns.export.formats import write_mesh
from confmesh_ns.export.normal_map import with_normal_map
from confmesh_ns.export.picture import picture
from confmesh_ns.export.placement import Placement, measured_scale, place
from confmesh_ns.export.record import summary, write_record
from confmesh_ns.export.source import Palette, Source, footprints_at
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import face_pixels
from confmesh_ns.remeshing.decimate import decimated
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.files import whole_or_nothing
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import Report, current_report, reporting, stage


def export(source: Source, settings: ExportSettings, path: Path | None) -> tuple[Mesh, Report]:
    """Returns the mesh as a PLY file would have it and its report, and writes both unless `path` is None."""
    with reporting() as report:
        report.include(source.report)
        report.photos_used = report.photos_used or source.survey.photo_numbers[-1] + 1
        report.up = source.survey.up.tolist()
        if path:
            require_no_input(path, map(Path, report.pose_files))
        if settings.check_surface:
            require_explained(report.explained)
        measured, settings = measured_scale(source, settings), source.around_subject(settings)
        whole = source.refined_mesh(settings)
        with stage("decimation"):
            mesh = within_face_limit(whole, source, settings)
        with stage("colour"):
            mesh = coloured(mesh, whole, source, settings)
        placement = place(mesh, source.survey, settings, measured)
        if metres_from := placement.survey.world.metres_from:
            report.unit, report.unit_source = "m", metres_from
        if path:
            write(mesh, placement, path, alone=settings.object)
        say(summary(report))
        if path:
            say(f"See {path.name}.png, where red on the right is doubtful and worth more photos, and {path.name}.json.")
    return placement.of(mesh), report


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
    if settings.format in ("stl", "3mf"):
        return mesh
    # A vertex stands for the surface around it, so the photos are shrunk to about a pixel for each.
    pixels = face_pixels(mesh.vertices, mesh.faces, footprints_at(mesh.vertices, source))
    return replace(mesh, colours=source.colours(mesh.vertices, mesh.normals, max(np.sqrt(np.median(pixels)), 1)))


def write(mesh: Mesh, placement: Placement, path: Path, *, alone: bool = False) -> None:
    """Saves a mesh that is in the trained frame, with a picture and the report beside it. An object is `alone`."""
    with stage("writing"):
        with whole_or_nothing(path.with_name(f"{path.name}.png")) as partial:
            picture(mesh, placement.survey, alone=alone).save(partial, compress_level=3)
        write_mesh(written := placement.of(mesh, placement.to_file(path)), path)
    write_record(path, written.vertices, placement, current_report())
    extent = " × ".join(f"{side:.4g}" for side in np.ptp(written.vertices, axis=0))
    unit = placement.unit(path) or "units"
    say(f"Saved {path}: {len(mesh.faces):,} faces, {path.stat().st_size / 1e6:.1f} MB, {extent} {unit}.")
