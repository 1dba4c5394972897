"""Time and peak memory for generated drone surveys:  python -m tests.benchmarks.survey

With `--photos-per-block 0` there are no blocks.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch
import torch.nn.functional as F

from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import mottle
from confmesh_ns.export.ply import read_ply
from confmesh_ns.scene.camera import Camera
from tests.benchmarks.commands import command_line

ALTITUDE, SPACING, LINES = 3, 0.7, 10


def height(points):
    x, y = points[:, 0], points[:, 1]
    return 0.2 * (1.3 * x).sin() * (0.9 * y + 0.4 * x).cos() + 0.04 * (4 * y).sin()


def flight(count, width):
    """Looking down, along parallel lines that grow longer with the count."""
    down, cameras = np.diag([1.0, -1, -1]), []
    for index in range(count):
        centre = np.array([index // LINES * SPACING, index % LINES * SPACING, ALTITUDE + 0.1 * np.sin(index)])
        cameras.append(
            Camera(down, -down @ centre, 1.1 * width, 1.1 * width, width / 2, width * 3 / 8, width, width * 3 // 4)
        )
    return cameras


def trace(camera):
    directions = F.normalize(camera.rays().flatten(1).T @ torch.tensor(camera.rotation).float(), dim=1)
    points = torch.tensor(camera.centre).float().repeat(len(directions), 1)
    for _ in range(8):
        points += ((height(points) - points[:, 2]) / directions[:, 2])[:, None] * directions
    return directions, points, torch.ones(len(points), dtype=torch.bool)


def photograph(camera):
    return mottle(trace(camera)[1], (5, 17, 45)).view(camera.height, camera.width, 3) ** 2


def watch(command, folder):
    """Seconds, and the peak megabytes of the driver and of the largest other process."""
    peaks, start = defaultdict(int), time.perf_counter()
    with subprocess.Popen(command_line(*command), cwd=folder, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                driver = psutil.Process(run.pid)
                for process in (driver, *driver.children(recursive=True)):
                    peaks[process is driver] = max(peaks[process is driver], process.memory_info().rss / 2**20)
            time.sleep(0.25)
    if run.returncode:
        sys.exit(run.returncode)
    return time.perf_counter() - start, peaks[True], peaks[False]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[150, 600])
    parser.add_argument("--width", type=int, default=160)
    parser.add_argument("--photos-per-block", type=int, default=37)
    options = parser.parse_args()
    print("| photos | blocks | wall | driver | largest worker | within a pixel of the ground |")
    for count in options.photos:
        with tempfile.TemporaryDirectory() as folder:
            save_scene(Path(folder, "survey"), flight(count, options.width), tracer=trace, shader=photograph)
            blocks = options.photos_per_block and round(count / options.photos_per_block)
            split = ("--blocks", blocks) if blocks else ()
            wall, driver, worker = watch(("confmesh", "reconstruct", "survey", "--preset", "fast", *split), folder)
            mesh = read_ply(Path(folder, "mesh.ply"))
            stages = json.loads(Path(folder, "mesh.ply.json").read_bytes())["report"]["stages"]
        vertices = torch.tensor(mesh.vertices)
        right = ((height(vertices) - vertices[:, 2]).abs() < ALTITUDE / (1.1 * options.width)).float().mean()
        print(
            f"| {count} | {blocks} | {wall:.0f} s | {driver:.0f} MB | {worker:.0f} MB | {right:.1%} |",
            ", ".join(f"{name} {stage['seconds']} s" for name, stage in stages.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
