"""The report as users get it: a JSON file beside the mesh, and a few lines in the terminal."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS

from confmesh_ns.capture.earth import map_around
from confmesh_ns.export.destination import record_path
from confmesh_ns.export.placement import Placement
from confmesh_ns.export.views import opening_view, recorded_cameras
from confmesh_ns.system.files import write_whole
from confmesh_ns.system.report import Report


def write_record(mesh: Path, vertices: np.ndarray, placement: Placement, report: Report) -> None:
    """For a `mesh` file that was written with these `vertices`. On a map it also gets a .prj file, for GIS tools."""
    to_file, world = placement.to_file(mesh), placement.survey.world
    change = placement.moved.then(to_file) if placement.moved else to_file
    to_input = np.vstack([np.column_stack([change.rotation.T / change.scale, change.origin]), [0, 0, 0, 1]])
    up = (to_file.rotation @ placement.survey.up).round(12)
    record: dict[str, Any] = {"to_input": to_input.tolist(), "up": up.tolist(), "unit": placement.unit(mesh)}
    if world.gps_origin:
        record["gps_origin"] = dict(zip(("latitude", "longitude", "altitude"), world.gps_origin))
    if crs := map_around(world.gps_origin) if world.gps_origin else world.crs and CRS(world.crs):
        record["crs"] = crs.srs
        if np.array_equal(to_input, np.eye(4)):
            write_whole(mesh.with_suffix(".prj"), crs.to_wkt("WKT1_GDAL").encode())
    cameras = list(map(placement.survey.frame.inverse().then(to_file).camera_from_input, placement.survey.cameras))
    record |= {"view": opening_view(cameras, vertices)._asdict(), "cameras": recorded_cameras(cameras)}
    record |= {"bytes": mesh.stat().st_size, "report": asdict(report)}
    write_whole(record_path(mesh), json.dumps(record, indent=1).encode())


def summary(report: Report) -> str:
    photos = f"Photos: {report.photos_used} used" + f" of {report.photos_found}" * bool(report.photos_found)
    if report.reprojection_error is not None:
        photos += f", with a reprojection error of {report.reprojection_error:.2f} pixels"
    lines = [photos + "." + f" Files left out: {len(report.left_out):,}." * bool(report.left_out), _scale(report)]
    if moved := report.poses_moved:
        lines.append(f"Poses: refined, typically by {moved['degrees']:.2f}° and a distance of {moved['distance']:.2g}.")
    if report.control:
        errors = (
            np.median([np.linalg.norm(point[kind]) for point in report.control.values()])
            for kind in ("residual", "held_out")
        )
        lines.append(
            "Ground control: {} points, typically {:.3f} m off, and {:.3f} m when held out.".format(
                len(report.control), *errors
            )
        )
    if report.up_source:
        lines.append(f"Up: from {report.up_source}.")
    if stages := report.stages:
        times = ", ".join(f"{name} {stage['seconds']:.0f} s" for name, stage in stages.items())
        lines.append(f"Time: {times}. Memory: {max(stage['peak_mb'] for stage in stages.values()) / 1e3:.1f} GB.")
    return "\n".join(lines + [f"Warning: {warning}" for warning in report.warnings])


def _scale(report: Report) -> str:
    if report.unit:
        return f"Unit: metres, from {report.unit_source}."
    if report.up_source and not report.unit_source:
        return "Unit: none. The scale is arbitrary, as nothing in the input gives one."
    return "Unit: that of the poses. Unless they were given a real one, the scale is arbitrary."
