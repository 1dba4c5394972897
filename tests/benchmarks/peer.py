"""Times confmesh and OpenMVS on one scene:  python -m tests.benchmarks.peer --openmvs FOLDER --scene SCENE

The scene is a folder with images/ and a COLMAP model of pinhole cameras in sparse/0.
"""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks.commands import add_scene_options, scene_and_scorer, timed


def through_nerfstudio(method, scene, folder):
    cost = timed("ns-train", method, "--data", scene, "--timestamp", "run", cwd=folder)
    config = next(folder.glob(f"outputs/*/{method}/run/config.yml"))
    export = timed("ns-export", "confmesh-mesh", "--load-config", config, "--output-dir", method, cwd=folder)
    return cost + export, folder / method / "mesh.ply", f"export {export.wall:.1f} s"


def in_one_command(preset, scene, folder):
    cost = timed("confmesh", "reconstruct", scene, "--preset", preset, "--output", f"{preset}.ply", cwd=folder)
    return cost, folder / f"{preset}.ply", ""


def openmvs(programs, scene, folder):
    (folder := folder / "openmvs").mkdir()
    (folder / "images").symlink_to(scene / "images")
    (folder / "sparse").symlink_to(scene / "sparse/0")
    cost = timed(programs / "InterfaceCOLMAP", "-i", folder, "-o", "scene.mvs", cwd=folder)
    cost += timed(programs / "DensifyPointCloud", "scene.mvs", "--estimate-roi", 0, "--crop-to-roi", 0, cwd=folder)
    cost += timed(programs / "ReconstructMesh", "scene_dense.mvs", cwd=folder)
    return cost, folder / "scene_dense_mesh.ply", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_scene_options(parser)
    parser.add_argument("--openmvs", type=lambda name: Path(name).resolve(), help="the folder of its programs")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the runs and meshes in")
    options = parser.parse_args()
    rows = {
        "ns-train confmesh, ns-export": (through_nerfstudio, "confmesh"),
        "ns-train confmesh-fast, ns-export": (through_nerfstudio, "confmesh-fast"),
        "confmesh reconstruct --preset fast": (in_one_command, "fast"),
    }
    if options.openmvs:
        rows["OpenMVS"] = openmvs, options.openmvs
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        scene, score = scene_and_scorer(options, folder)
        warm_up = "--max-num-iterations", 1, "--max-image-size", 96, "--work-dir", "warm-up", "--min-views", 0
        timed("confmesh", "reconstruct", scene, *warm_up, cwd=folder)
        print("| | wall | CPU | peak memory | F1 | |")
        for name, (run, choice) in rows.items():
            cost, mesh, note = run(choice, scene, folder)
            scores = ", ".join(f"{region} {f1:.3f}" for region, f1 in score(mesh).items())
            print(f"| {name} | {cost} | {scores} | {note} |", flush=True)


if __name__ == "__main__":
    main()
