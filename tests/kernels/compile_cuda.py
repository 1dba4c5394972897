"""Compiles every CUDA kernel with no GPU and prints a JSON report, and saves calls for the simulator to repeat."""

import gc
import json
import re
import sys
from types import SimpleNamespace

import torch
from cuda.bindings import nvjitlink
from numba import cuda
from torch.utils._pytree import tree_map_only

from confmesh_ns.capture.survey import Survey
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.kernels import gpu
from confmesh_ns.kernels.elementwise import Elementwise, Pixelwise
from confmesh_ns.losses.variance import variance_images
from confmesh_ns.renderer import cpu, render
from confmesh_ns.renderer import cuda as loops
from confmesh_ns.renderer.comparison import random_gaussians
from confmesh_ns.renderer.splat import SPLAT_FLOATS
from confmesh_ns.settings import ExportSettings, LossSettings, MeshSettings
from tests.fitting import as_originals, demo_photos, fit


def shortened_call(kernel, count, arguments, run):
    """The arguments before and after a few elements are run on the CPU."""
    count = min(count, arguments[0] * 12 if isinstance(kernel, Pixelwise) else 48)
    before, after = (tree_map_only(torch.Tensor, lambda t: t.detach().clone(), arguments) for _ in range(2))
    run(kernel, count, *after)
    return count, before, after


def record_calls():
    """Each kernel's argument types, as real calls give them, and the last call of each elementwise one."""
    signatures, calls = {}, {}

    def note(kernel, *arguments):
        signatures[kernel] = tuple(map(gpu.numba_type, arguments))

    run_on_cpu = Elementwise.__call__

    def run_elementwise(kernel, count, *arguments):
        note(kernel.gpu, count, arguments)
        if count:
            calls[kernel.function.__module__, kernel.function.__name__] = shortened_call(
                kernel, count, arguments, run_on_cpu
            )
        run_on_cpu(kernel, count, *arguments)

    Elementwise.__call__ = run_elementwise
    gpu.CudaKernel.__call__ = lambda kernel, device, blocks, threads, *arguments: note(kernel, *arguments)
    photos = demo_photos(20, 64)
    camera = photos[0].camera
    gaussians, objective = fit(photos, 2, losses=LossSettings(stiffness=1), budget=500)
    survey, meshing = Survey([photo.camera for photo in photos], None), MeshSettings(refine_megapixels=1)
    TrainedScene(gaussians, survey, [], objective, meshing, lambda: as_originals(photos)).refined_mesh(ExportSettings())
    image = torch.zeros(3, camera.height, camera.width)
    variance_images(render(random_gaussians(camera, 1), camera), image, image)
    views, splats = torch.ones(1, 18), torch.ones(1, SPLAT_FLOATS)
    tiles = loops.sort_into_tiles(camera, views, splats, torch.zeros(1, 2, dtype=torch.int32))
    for channels in (5, 14):
        loops.draw(views, splats, tiles, torch.zeros(channels, 8, 8))
        loops.draw_backward(views, splats, tiles, torch.zeros(channels, 8, 8), torch.zeros(channels, 8, 8))
    del signatures[cpu._find_spans.gpu]  # Part of the CPU's own tiling.
    return signatures, calls


def optimised(code, architecture, *flags):
    """Links with link-time optimisation, as a real launch does. Gives the PTX with `-ptx`, and otherwise the log."""
    options = [f"-arch=sm_{architecture}", "-lto", "-no-cache", *flags]
    linker = nvjitlink.create(len(options), options)
    nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "kernel")
    nvjitlink.complete(linker)
    kind = "linked_ptx" if "-ptx" in flags else "info_log"
    text = bytearray(getattr(nvjitlink, f"get_{kind}_size")(linker))
    getattr(nvjitlink, f"get_{kind}")(linker, text)
    return text.decode()


def main(saved_calls, architectures):
    signatures, calls = record_calls()
    torch.save(calls, saved_calls)
    everything = [item for item in gc.get_objects() if type(item) in (Elementwise, Pixelwise, gpu.CudaKernel)]
    kernels = {getattr(item, "gpu", item) for item in everything} - {cpu._find_spans.gpu}
    # Device functions are compiled for the current device, and there is none.
    device = SimpleNamespace(compute_capability=(7, 5))
    for module in ("numba.cuda.dispatcher", "numba.cuda.api"):
        sys.modules[module].get_current_device = lambda: device
    report = {}
    for kernel in kernels:
        options = {"cc": device.compute_capability, "fastmath": True, "abi": "numba", "output": "ltoir"}
        code, _ = cuda.compile(kernel.function, signatures[kernel], device=False, **options)
        for architecture in architectures:
            ptx, log = optimised(code, architecture, "-ptx"), optimised(code, architecture, "-Xptxas=-v", "-verbose")
            report[f"{kernel.function.__qualname__.rpartition('_')[0]} sm_{architecture}"] = {
                "float64": len(re.findall(r"\.f64", ptx)),
                "calls": len(re.findall(r"\bcall\b", ptx)),
                "spilled": sum(map(int, re.findall(r"(\d+) bytes spill", log))) if "spill" in log else None,
                "registers": int(re.search(r"[Uu]sed (\d+) registers", log)[1]),
                "stack": int(re.search(r"(\d+) bytes stack", log)[1]),
            }
    print(json.dumps(dict(sorted(report.items()))))


if __name__ == "__main__":
    main(sys.argv[1], [int(word) for word in sys.argv[2:]])
