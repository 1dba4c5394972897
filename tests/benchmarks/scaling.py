"""Rendering and meshing at ten times the Gaussians, views or pixels:  python -m tests.benchmarks.scaling"""

import resource
import subprocess
import sys
import time

import torch

from confmesh_ns.demo.scene import orbit
from confmesh_ns.meshing import Mesher
from confmesh_ns.settings import MeshSettings
from confmesh_ns.system.memory import keep_freed_memory
from confmesh_ns.system.progress import silently
from tests.benchmarks.gpu import forward_and_backward, ours, scattered_discs

SIZES = (100_000, 30, 480), (1_000_000, 30, 480), (100_000, 300, 480), (100_000, 30, 1518)


def measure(count, views, width):
    keep_freed_memory()
    cpu, cameras = torch.device("cpu"), orbit(views, width)
    gaussians = scattered_discs(count, cpu)
    step = forward_and_backward(ours(True), gaussians, cameras[:7], cpu).partition(",")[0]
    start = time.perf_counter()
    with silently():
        faces = len(Mesher(gaussians, cameras, MeshSettings()).open_mesh().faces)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {len(gaussians.means):,} | {views} | {width} | {step} | {seconds:.1f} s | {faces:,} | {peak:.0f} MB |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*map(int, sys.argv[1:]))
    else:
        print("| Gaussians | views | width | render and gradient | meshing | faces | peak memory |")
        for size in SIZES:  # Each in a process of its own, for its own peak.
            subprocess.run([sys.executable, "-m", __spec__.name, *map(str, size)], check=True)
