"""Checks the CUDA path on a real GPU, and times it beside gsplat:  python -m tests.benchmarks.gpu

Needs only torch, numpy, scipy, numba, numba-cuda, gsplat, psutil and pytest.
`--device cpu --scale 0.01` tries the script itself without a GPU.
"""

import argparse
import statistics
import sys
import time
from contextlib import contextmanager

import pytest
import torch
import torch.nn.functional as F

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.scene import orbit, signed_distance, surface_normals
from confmesh_ns.density.seeds import disc_seeds
from confmesh_ns.meshing import Mesher, extract
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.renderer import render
from confmesh_ns.settings import MeshSettings
from tests.fitting import demo_photos, fit

CHECKS = [f"tests/{name}" for name in ("renderer", "losses", "density", "stereo", "meshing/test_field.py")]


def finish(device):
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


@contextmanager
def measured(device):
    """Fills in seconds and peak megabytes."""
    result, gpu = {}, device.type == "cuda"
    if gpu:
        torch.cuda.reset_peak_memory_stats()
    start = finish(device)
    yield result
    result |= {
        "seconds": finish(device) - start,
        "MB": torch.cuda.max_memory_allocated() / 1e6 if gpu else float("nan"),
    }


def scattered_discs(count, device):
    """Translucent discs over the demo scene's surface, several deep and a few pixels wide, as after training."""
    torch.manual_seed(0)
    points = torch.rand(4 * count, 3, device=device) * torch.tensor([2.2, 2.2, 0.7], device=device)
    points -= torch.tensor([1.1, 1.1, 0], device=device)
    for _ in range(3):
        points -= signed_distance(points)[:, None] * surface_normals(points)
    samples = torch.cat([points, surface_normals(points), torch.rand_like(points)], dim=1)
    gaussians = disc_seeds(samples, orbit(8, 64_000), 2 * count, sh_degree=3)
    gaussians = gaussians.select(torch.randperm(len(gaussians.means))[:count])
    return gaussians._replace(scales=gaussians.scales + 0.5, opacities=gaussians.opacities - 0.5)


def ours(geometry):
    return lambda gaussians, camera: render(gaussians, camera, geometry=geometry).image


def gsplat(gaussians, camera):
    from gsplat import rasterization

    g, c = gaussians, camera
    pose = F.pad(torch.column_stack([torch.tensor(c.rotation), torch.tensor(c.translation)]), (0, 0, 0, 1)).to(g.means)
    pose[3, 3] = 1
    lens = g.means.new_tensor([[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]])
    colours = torch.cat([g.features_dc[:, None], g.features_rest], dim=1)
    shapes = g.means, g.quats, g.scales.exp(), g.opacities.sigmoid()[:, 0]
    options = {"sh_degree": 3, "packed": False, "absgrad": True}
    return rasterization(*shapes, colours, pose[None], lens[None], c.width, c.height, **options)[0]


def forward_and_backward(draw, gaussians, cameras, device):
    trained, runs = [values.requires_grad_() for values in gaussians[:-2]], []
    for camera in cameras:
        with measured(device) as run:
            image = draw(gaussians, camera)
            torch.autograd.grad(image, trained, torch.ones_like(image))
        runs.append(run)
    return f"{1000 * statistics.median(run['seconds'] for run in runs[2:]):.1f} ms, {runs[-1]['MB']:.0f} MB"


def time_rendering(device, scale):
    peers = {"colour": ours(False), "with geometry": ours(True), "gsplat": gsplat}
    try:
        gsplat(scattered_discs(1000, device), orbit(1, 64)[0])
    except Exception as error:  # It fails in many ways without nvcc.
        print(f"Leaving out gsplat, which cannot run here: {error!r:.200}")
        del peers["gsplat"]
    print("| Gaussians | megapixels |", " | ".join(peers), "|")
    for count in (100_000, 1_000_000, 3_000_000):
        gaussians = scattered_discs(round(count * scale), device)
        for width in (1156, 1632):
            cameras = orbit(12, round(width * scale**0.5))
            cells = (forward_and_backward(draw, gaussians, cameras, device) for draw in peers.values())
            print(
                f"| {len(gaussians.means):,} | {cameras[0].width * cameras[0].height / 1e6:.2f} |",
                " | ".join(cells),
                "|",
            )


def time_meshing(device, scale):
    triangulate, triangulation = extract.triangulate, {}

    def timed(points):
        start = finish(device)
        tetrahedra = triangulate(points)
        triangulation["seconds"] = finish(device) - start
        return tetrahedra

    extract.triangulate = timed
    gaussians, cameras = scattered_discs(round(1_000_000 * scale), device), orbit(300, round(1600 * scale**0.5))
    with measured(device) as run:
        Mesher(gaussians, cameras, MeshSettings()).open_mesh()
    print(
        f"Meshing {len(gaussians.means):,} Gaussians from 300 views: {run['seconds'] - triangulation['seconds']:.1f} s "
        f"and {run['MB']:.0f} MB, plus {triangulation['seconds']:.1f} s to triangulate."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the Gaussians and the pixels")
    options = parser.parse_args()
    device = choose_device(options.device)
    if status := pytest.main(["-q", "-k", device.type, *CHECKS]):
        sys.exit(status)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU")

    photos = demo_photos()
    cameras = [photo.camera for photo in photos]
    with measured(device) as run:
        mesh = Mesher(fit(photos, 250, device=device)[0], cameras, MeshSettings()).open_mesh()
    f1 = measure(mesh.vertices, mesh.faces, cameras).f1
    print(f"Fitted and meshed the demo scene in {run['seconds']:.1f} s, to an F1 of {f1:.3f}.")
    if f1 < 0.88:
        sys.exit("That is too low.")
    time_rendering(device, options.scale)
    time_meshing(device, options.scale)


if __name__ == "__main__":
    main()
