"""`confmesh demo`: the two commands that users run, on the generated scene."""

import subprocess
import sys
from datetime import datetime
from pathlib import Path

from confmesh_ns.demo.accuracy import TOLERANCE, measure
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.errors import InputError
from confmesh_ns.meshing.picture import picture
from confmesh_ns.meshing.ply import read_ply
from confmesh_ns.progress import say

_MARKER = ".confmesh-demo"


def run_demo(folder: Path, steps: int) -> None:
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds other files. Choose another --output-dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    cameras, stamp = orbit(30, 288), datetime.now().strftime("%Y-%m-%d_%H%M%S")
    save_scene(folder / "scene", cameras)
    run = ["--output-dir", folder / "outputs", "--timestamp", stamp, "--max-num-iterations", steps]
    _nerfstudio("train", "confmesh", "--data", folder / "scene", *run)
    config = folder / "outputs/scene/confmesh" / stamp / "config.yml"
    _nerfstudio("exporter", "confmesh-mesh", "--load-config", config, "--output-dir", folder)

    mesh = read_ply(folder / "mesh.ply")
    picture(mesh, [camera.resized(480, 360) for camera in cameras[::10]]).save(folder / "mesh.png")
    score = measure(mesh.vertices, mesh.faces, cameras)
    say(f"F1 {score.f1:.3f} against the true surface, within {TOLERANCE}. See {folder / 'mesh.png'}")


def _nerfstudio(script: str, *arguments: object) -> None:
    command = [
        sys.executable,
        "-W",
        "ignore::FutureWarning",
        "-m",
        f"nerfstudio.scripts.{script}",
        *map(str, arguments),
    ]
    if status := subprocess.run(command, check=False).returncode:
        raise SystemExit(status)
