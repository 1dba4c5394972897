"""Checks the CUDA path on a real GPU, and times it beside gsplat:  python -m tests.benchmarks.gpu

It covers all but posing, and does not need nerfstudio.
`--device cpu --scale 0.01` tries the script itself without a GPU.
"""

import argparse
import statistics
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.survey import Survey
from confmesh_ns.capture.world import Z_UP, World
from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.scene import mottle, orbit, signed_distance, surface_normals
from confmesh_ns.density.seeds import disc_seeds
from confmesh_ns.export.run import export
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.meshing import Mesher
from confmesh_ns.planning.devices import choose_device
from confmesh_ns.planning.schedule import PLANES, STIFFNESS, TRIM_BELOW
from confmesh_ns.planning.sizing import gaussian_budget, step_count
from confmesh_ns.renderer import render
from confmesh_ns.scene.camera import usual_size
from confmesh_ns.scene.gaussians import SH_CONSTANT
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import ExportSettings, LossSettings, MeshSettings
from confmesh_ns.system.report import reporting, stage
from tests.fitting import as_originals, demo_photos, fit

CHECKS = "renderer", "losses", "density", "stereo", "training", "meshing/test_field.py", "kernels/test_visibility.py"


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


def time_pipeline(device, scale):
    """From 60 photos to a textured mesh. The photos are renders of mottled discs, which a GPU makes quickly."""
    discs, cameras = scattered_discs(round(2_000_000 * scale), device), orbit(60, round(1600 * scale**0.5))
    colours = mottle(discs.means.cpu(), (9, 50, 200 * scale**0.5)).to(device)
    discs = discs._replace(features_dc=(colours - 0.5) / SH_CONSTANT)
    images = (render(discs, camera, geometry=False).over(0.85).clamp(0, 1).permute(1, 2, 0) for camera in cameras)
    photos = [Photo(camera, (255 * image).byte().contiguous()) for camera, image in zip(cameras, images)]
    steps, budget = step_count(device, cameras, 20), gaussian_budget(device, cameras, np.empty((0, 3)), "budget")
    survey = Survey(cameras, Frame(np.eye(3), np.zeros(3), 1), World(Z_UP))
    with reporting() as report, measured(device) as run:
        with stage("seeding and training"):
            gaussians, objective = fit(
                photos, steps, losses=LossSettings(planes=PLANES, stiffness=STIFFNESS), budget=budget, device=device
            )
        meshing = MeshSettings(trim_below=TRIM_BELOW, refine_megapixels=32)
        scene = TrainedScene(gaussians, survey, [], objective, meshing, lambda: as_originals(photos))
        mesh, exported = export(scene, ExportSettings(format="glb"), None)
    print(
        f"{steps:,} steps on 60 photos of {usual_size(cameras)} with {len(gaussians.means):,} Gaussians, with "
        f"an F1 of {measure(mesh.vertices, mesh.faces, orbit(20, 256)).f1:.3f}: {run['seconds']:.0f} s, "
        f"{run['MB']:.0f} MB.",
        ", ".join(f"{name} {cost['seconds']} s" for name, cost in (report.stages | exported.stages).items()),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the Gaussians and the pixels")
    options = parser.parse_args()
    device = choose_device(options.device)
    if status := pytest.main(["-q", "-k", device.type, *(f"tests/{name}" for name in CHECKS)]):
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
    time_pipeline(device, options.scale)


if __name__ == "__main__":
    main()
