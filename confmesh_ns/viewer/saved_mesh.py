"""A mesh file from any tool, with the record that our export leaves beside it."""

import json
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from confmesh_ns.export.destination import record_path
from confmesh_ns.export.formats import write_mesh
from confmesh_ns.meshing.mesh import Mesh, Texture, vertex_normals
from confmesh_ns.scene.geometry_files import load_geometry
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import write_whole
from confmesh_ns.system.report import warn


@dataclass(frozen=True)
class SavedMesh:
    mesh: Mesh
    record: dict[str, Any]
    """Empty if there is none."""
    path: Path | None
    has_colours: bool = True

    @staticmethod
    def read(path: Path) -> "SavedMesh":
        loaded = load_geometry(path)
        if not len(faces := np.asarray(getattr(loaded, "faces", ()))):
            raise InputError(f"{path} has no faces.")
        vertices, visual, texture = np.asarray(loaded.vertices), loaded.visual, None
        colours = visual.vertex_colors[:, :3] if visual.kind == "vertex" else np.full(vertices.shape, 200, np.uint8)
        material = getattr(visual, "material", None)
        if image := getattr(material, "baseColorTexture", None) or getattr(material, "image", None):
            relief = getattr(material, "normalTexture", None)
            texture = Texture(
                np.asarray(image.convert("RGB")), visual.uv * (1, -1) + (0, 1), relief and np.asarray(relief)
            )
        stored = loaded.metadata.get("_ply_raw", {}).get("vertex", {})
        confidences = loaded.vertex_attributes.get("_CONFIDENCE", np.ones(len(vertices)))
        confidences = stored["data"]["confidence"] if "confidence" in stored.get("properties", ()) else confidences
        mesh = Mesh(vertices, faces, vertex_normals(vertices, faces), colours, np.ravel(confidences), texture)
        return SavedMesh(mesh, _read_record(path), path, bool(texture) or visual.kind == "vertex")

    def save_scaled(self, metres_per_unit: float) -> Path:
        """Writes a copy at its real size beside the file, under a name that is not taken."""
        assert self.path
        unit = "mm" if self.path.suffix.lower() in (".stl", ".3mf") else "m"
        scale, record = metres_per_unit * (1000 if unit == "mm" else 1), dict(self.record)
        names = (self.path.with_stem(f"{self.path.stem}_real_size" + f"_{n}" * (n > 1)) for n in count(1))
        path = next(name for name in names if not name.exists())
        if path.suffix.lower() in (".glb", ".obj") and not self.mesh.texture:
            raise InputError("only a GLB or OBJ with a texture can be saved again.")
        write_mesh(replace(self.mesh, vertices=scale * self.mesh.vertices), path)
        if "view" in record:
            view = record["view"]
            record["view"] = view | {name: [scale * x for x in view[name]] for name in ("position", "target")}
            record["cameras"] = [[scale * x for x in camera[:3]] + camera[3:] for camera in record["cameras"]]
            record["to_input"] = (np.array(record["to_input"]) / (scale, scale, scale, 1)).tolist()
            record["report"] = record["report"] | {"unit": "m", "unit_source": "a measured length"}
            write_whole(
                record_path(path), json.dumps(record | {"unit": unit, "bytes": path.stat().st_size}, indent=1).encode()
            )
        return path


def _read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(record_path(path).read_bytes())
        if record.get("bytes", path.stat().st_size) == path.stat().st_size:
            return dict(record)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError):
        pass
    warn(f"{record_path(path)} is not used: it is damaged, or the mesh has changed since.")
    return {}
