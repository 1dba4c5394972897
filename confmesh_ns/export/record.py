"""The report as users get it: a JSON file beside the mesh, and a few lines in the terminal."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from confmesh_ns.capture import Frame
from confmesh_ns.capture.earth import map_around
from confmesh_ns.capture.survey import Survey
from confmesh_ns.system.files import write_whole
from confmesh_ns.system.report import Report


def record_path(mesh: Path) -> Path:
    return mesh.with_name(f"{mesh.name}.json")


def write_record(mesh: Path, placement: Frame, survey: Survey, report: Report) -> None:
    """`placement` leads from the input's frame to that of the `mesh` file, which must have been written."""
    to_input = np.vstack([np.column_stack([placement.rotation.T, placement.origin]), [0, 0, 0, 1]])
    record: dict[str, Any] = {"to_input": to_input.tolist(), "up": (placement.rotation @ survey.up).round(12).tolist()}
    if origin := survey.world.gps_origin:
        record["gps_origin"] = dict(zip(("latitude", "longitude", "altitude"), origin))
    if crs := map_around(origin).srs if origin else survey.world.crs:
        record["crs"] = crs
    record |= {"bytes": mesh.stat().st_size, "report": asdict(report)}
    write_whole(record_path(mesh), json.dumps(record, indent=1).encode())


def summary(report: Report) -> str:
    photos = f"Photos: {report.photos_used} used" + f" of {report.photos_found}" * bool(report.photos_found)
    if report.reprojection_error is not None:
        photos += f", with a reprojection error of {report.reprojection_error:.2f} pixels"
    lines = [photos + "." + f" Files left out: {len(report.left_out):,}." * bool(report.left_out), _scale(report)]
    if moved := report.poses_moved:
        lines.append(f"Poses: refined, typically by {moved['degrees']:.2f}° and a distance of {moved['distance']:.2g}.")
    if report.up_source:
        lines.append(f"Up: from {report.up_source}.")
    times = ", ".join(f"{name} {stage['seconds']:.0f} s" for name, stage in report.stages.items())
    lines.append(f"Time: {times}. Memory: {max(stage['peak_mb'] for stage in report.stages.values()) / 1e3:.1f} GB.")
    return "\n".join(lines + [f"Warning: {warning}" for warning in report.warnings])


def _scale(report: Report) -> str:
    if report.unit:
        return f"Unit: metres, from {report.unit_source}."
    if report.up_source and not report.unit_source:
        return "Unit: none. The scale is arbitrary, as nothing in the input gives one."
    return "Unit: that of the poses. Unless they were given a real one, the scale is arbitrary."
