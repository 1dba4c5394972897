"""Each file format's writer."""

import hashlib
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from confmesh_ns.export.normal_map import tangents
from confmesh_ns.export.ply import write_ply
from confmesh_ns.meshing import Mesh
from confmesh_ns.system.files import write_whole

if TYPE_CHECKING:
    import trimesh

_QUALITY = 92
"""Of a texture's JPEG. More makes larger files with fewer artefacts."""


def write_mesh(mesh: Mesh, path: Path) -> None:
    """In the format that the file's name gives."""
    writers = {".ply": write_ply, ".glb": _write_glb, ".obj": _write_obj}
    writers.get(path.suffix.lower(), _write_shape)(mesh, path)


def _as_trimesh(mesh: Mesh, material: Any = None) -> "trimesh.Trimesh":
    import trimesh

    result = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_normals=mesh.normals, process=False)
    if mesh.texture:
        result.visual = trimesh.visual.TextureVisuals(mesh.texture.coordinates * (1, -1) + (0, 1), material)
    return result


def _jpeg(mesh: Mesh) -> bytes:
    assert mesh.texture
    Image.fromarray(mesh.texture.pixels).save(file := io.BytesIO(), "JPEG", quality=_QUALITY, subsampling=0)
    return file.getvalue()


def unlit(tree: dict[str, Any]) -> None:
    """Edits a glTF tree. The photos' light is in the colours already, so viewers should add none."""
    tree["extensionsUsed"] = ["KHR_materials_unlit"]
    for material in tree.setdefault("materials", [{}]):
        material |= {"extensions": {"KHR_materials_unlit": {}}, "doubleSided": True}
    for mesh in tree["meshes"]:
        mesh["primitives"][0]["material"] = 0


def _write_glb(mesh: Mesh, path: Path) -> None:
    write_whole(path, textured_glb(mesh))


def textured_glb(mesh: Mesh) -> bytes:
    """The bytes of a GLB file. It is unlit unless the texture has a normal map."""
    from trimesh.exchange.gltf import export_glb
    from trimesh.visual.material import PBRMaterial

    assert mesh.texture
    material = PBRMaterial(baseColorTexture=_embedded(mesh.texture.pixels), metallicFactor=0, roughnessFactor=1)
    shape = _as_trimesh(mesh, material)
    shape.vertex_attributes["_CONFIDENCE"] = mesh.confidences.astype(np.float32)
    if mesh.texture.normals is None:
        return export_glb(shape, include_normals=True, tree_postprocessor=unlit)
    material.normalTexture, material.doubleSided = _embedded(mesh.texture.normals), True
    shape.vertex_attributes["_TANGENT"] = tangents(mesh)
    return export_glb(shape, include_normals=True, tree_postprocessor=_name_tangents)


def _embedded(pixels: np.ndarray) -> Image.Image:
    image: Any = Image.fromarray(pixels)
    image.format, image.encoderinfo = "JPEG", {"quality": _QUALITY, "subsampling": 0}  # trimesh saves it by these.
    return image


def _name_tangents(tree: dict[str, Any]) -> None:
    """trimesh writes further attributes only under private names."""
    attributes = tree["meshes"][0]["primitives"][0]["attributes"]
    attributes["TANGENT"] = attributes.pop("_TANGENT")


def _write_obj(mesh: Mesh, path: Path) -> None:
    from trimesh.exchange.obj import export_obj
    from trimesh.visual.material import SimpleMaterial

    # OBJ has no way to quote a file's name. The side files go first, so the mesh is whole once it is there.
    stem = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in path.name)
    stem += "" if stem == path.name else f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:6]}"
    write_whole(path.with_name(f"{stem}.texture.jpg"), _jpeg(mesh))
    material = f"newmtl photos\nKd 1 1 1\nKs 0 0 0\nmap_Kd {stem}.texture.jpg\n"
    write_whole(path.with_name(f"{stem}.mtl"), material.encode())
    text = export_obj(
        _as_trimesh(mesh, SimpleMaterial(name="photos")), include_normals=True, mtl_name=f"{stem}.mtl", header=None
    )
    write_whole(path, str(text).encode())


def _write_shape(mesh: Mesh, path: Path) -> None:
    """STL or 3MF. trimesh marks the latter as being in millimetres."""
    write_whole(path, _as_trimesh(mesh).export(file_type=path.suffix.lower()[1:]))  # type: ignore[arg-type]
