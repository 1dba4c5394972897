"""Times confmesh and OpenMVS on one scene:  python -m tests.benchmarks.peer --openmvs FOLDER --scene SCENE

The scene is a folder with images/ and a COLMAP model of pinhole cameras in sparse/0.
"""

import argparse
import tempfile
from pathlib import Path

import trimesh

from confmesh_ns.settings import ExportSettings
from tests.benchmarks.commands import add_scene_options, scene_and_scorer, timed

# Each of these returns its cost, and its meshes. The first is bare, and a second is textured.


def through_nerfstudio(method, scene, folder, textured):
    cost = timed("ns-train", method, "--data", scene, "--timestamp", "run", cwd=folder)
    config = next(folder.glob(f"outputs/*/{method}/run/config.yml"))
    export = "ns-export", "confmesh-mesh", "--load-config", config, "--output-dir", method, "--format"
    kinds = ["ply", "obj"][: 1 + textured]
    costs = [timed(*export, kind, cwd=folder) for kind in kinds]
    return cost + costs[-1], [folder / method / f"mesh.{kind}" for kind in kinds]


def in_one_command(preset, scene, folder, textured):
    meshes = [folder / f"{preset}.{kind}" for kind in ["ply", "obj"][: 1 + textured]]
    # Only the first command trains.
    command = "confmesh", "reconstruct", scene, "--preset", preset, "--output"
    costs = [timed(*command, mesh, cwd=folder) for mesh in reversed(meshes)]
    return costs[0], meshes


def openmvs(programs, scene, folder, textured):
    (folder := folder / "openmvs").mkdir()
    (folder / "images").symlink_to(scene / "images")
    (folder / "sparse").symlink_to(scene / "sparse/0")
    cost = timed(programs / "InterfaceCOLMAP", "-i", folder, "-o", "scene.mvs", cwd=folder)
    cost += timed(programs / "DensifyPointCloud", "scene.mvs", "--estimate-roi", 0, "--crop-to-roi", 0, cwd=folder)
    cost += timed(programs / "ReconstructMesh", "scene_dense.mvs", cwd=folder)
    meshes = [folder / "scene_dense_mesh.ply"]
    if textured:
        share = min(ExportSettings(format="obj").face_limit / len(trimesh.load(meshes[0], process=False).faces), 1)
        options = "-m", meshes[0], "--decimate", share, "--export-type", "ply"
        cost += timed(programs / "TextureMesh", "scene_dense.mvs", *options, cwd=folder)
        meshes.append(folder / "scene_dense_texture.ply")
    return cost, meshes


def main():
    rows = {
        "confmesh": (through_nerfstudio, "confmesh"),
        "confmesh-fast": (through_nerfstudio, "confmesh-fast"),
        **{f"reconstruct-{preset}": (in_one_command, preset) for preset in ("fast", "default", "fine")},
    }
    parser = argparse.ArgumentParser(description=__doc__)
    add_scene_options(parser)
    parser.add_argument("--openmvs", type=lambda name: Path(name).resolve(), help="the folder of its programs")
    parser.add_argument("--textured", action="store_true", help="time the way to a textured mesh, and score it too")
    parser.add_argument("--only", nargs="+", choices=[*rows, "OpenMVS"], help="the rows to run")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the runs and meshes in")
    options = parser.parse_args()
    if options.openmvs:
        rows["OpenMVS"] = openmvs, options.openmvs
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        scene, score = scene_and_scorer(options, folder)
        if options.only != ["OpenMVS"]:
            warm_up = "--max-num-iterations", 1, "--max-image-size", 96, "--work-dir", "warm-up", "--min-views", 0
            timed(
                "confmesh", "reconstruct", scene, *warm_up, "--refine-megapixels", 0.1, "--output", "a.obj", cwd=folder
            )
        print("| | wall | CPU | peak memory | scores |")
        for name in options.only or rows:
            run, choice = rows[name]
            cost, meshes = run(choice, scene, folder, options.textured)
            scores = (", ".join(f"{what} {value:.3f}" for what, value in score(mesh).items()) for mesh in meshes)
            print(f"| {name} | {cost} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()
