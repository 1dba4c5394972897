"""`confmesh demo`: a reconstruction of the generated scene, scored against its true surface."""

from pathlib import Path

from confmesh_ns.demo.accuracy import TOLERANCE, measure
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.pipeline.reconstruct import reconstruct
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import write_whole
from confmesh_ns.system.progress import say

_MARKER = ".confmesh-demo"


def run_demo(folder: Path, steps: int) -> None:
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds other files. Choose another --output-dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    cameras = orbit(30, 288)
    save_scene(folder / "scene", cameras)
    mesh = reconstruct(
        folder / "scene", folder / "mesh.ply", work_dir=folder / "outputs", viewer=True, max_num_iterations=steps
    ).mesh
    write_whole(folder / "mesh.png", (folder / "mesh.ply.png").read_bytes())
    say(f"F1 {measure(mesh.vertices, mesh.faces, cameras).f1:.3f} against the true surface, within {TOLERANCE}.")
