"""The pipeline with CPU tensors that claim to be on a GPU, and that are held to CUDA's rules on mixing devices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from confmesh_ns.capture.survey import Survey
from confmesh_ns.export.run import export
from confmesh_ns.export.source import TrainedScene
from confmesh_ns.kernels.jit import CpuKernel
from confmesh_ns.planning import limits
from confmesh_ns.renderer import cpu
from confmesh_ns.scene import originals
from confmesh_ns.settings import ExportSettings, LossSettings, MeshSettings
from tests.export.test_export import ON_A_MAP
from tests.fitting import as_originals, demo_photos, fit

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = {"copy_", "view_as", "expand_as", "data", "backward", "_has_compatible_shallow_copy_type"}


def storage(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def is_tagged(tensor):
    return hasattr(storage(tensor), "on_gpu")


def tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def require_one_device(name, values):
    if len({is_tagged(tensor) for tensor in tensors(values) if tensor.ndim}) > 1:
        raise RuntimeError(f"{name} was given tensors on both devices")


class AsIfOnGpu(TorchFunctionMode):
    """Backward passes run outside it, and so are not checked."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function.__self__ if function.__name__ in ("__get__", "__set__") else function, "__name__", "")
        options, given = options or {}, tensors((arguments, options))
        if name == "device" and given:
            return GPU if is_tagged(given[0]) else CPU
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        if name in ("numpy", "__array__") and is_tagged(given[0]) and not options.get("force"):
            raise RuntimeError("a tensor on the GPU was turned into an array")
        on_gpu = any(map(is_tagged, given))
        if "device" in options and options["device"] is not None:
            on_gpu, options = torch.device(options["device"]).type == "cuda", options | {"device": CPU}
        elif name in ("to", "cpu"):
            places = [torch.device(a).type == "cuda" for a in arguments if isinstance(a, str | torch.device)]
            on_gpu = name == "to" and [*places, is_tagged(given[-1])][0]
            arguments = tree_map_only((str, torch.device), lambda _: CPU, arguments)
        elif name not in MAY_MIX and not (name in ("__getitem__", "__setitem__") and is_tagged(given[0])):
            require_one_device(name, given)
        result = function(*arguments, **options)
        if name in ("to", "cpu", "as_tensor") and given and on_gpu != is_tagged(given[0]):
            result = result.clone()
        if on_gpu and name not in ("copy_", "view_as", "expand_as"):
            for tensor in tensors(result):
                storage(tensor).on_gpu = True
        return result


def unwatched(function):
    def call(*arguments):
        with torch._C.DisableTorchFunction():
            return function(*arguments)

    return call


def test_mixing_devices_is_noticed():
    with AsIfOnGpu():
        ones = torch.ones(2, device=GPU)
        for fault in (ones.numpy, lambda: (2 * ones)[:2] + torch.ones(2), lambda: torch.ones(2)[ones.long()]):
            with pytest.raises(RuntimeError):
                fault()
        assert (ones.cpu() + torch.ones(2)).device == CPU


def test_from_photos_to_a_texture_every_tensor_is_on_the_right_device(monkeypatch):
    def checked(kernel, *arguments, run=CpuKernel.__call__):
        if torch._C._is_torch_function_mode_enabled():
            unwatched(require_one_device)(kernel.compiled.__qualname__, arguments)
            launches.append(unwatched(is_tagged)(tensors(arguments)[0]))
        unwatched(run)(kernel, *arguments)

    launches, photos = [], demo_photos(20, 64)
    monkeypatch.setattr(CpuKernel, "__call__", checked)
    monkeypatch.setattr(torch, "Generator", lambda device=None, usual=torch.Generator: usual())
    for loop in ("sort_into_tiles", "draw"):  # A GPU has its own.
        monkeypatch.setattr(cpu, loop, unwatched(getattr(cpu, loop)))
    monkeypatch.setattr(originals, "ThreadPoolExecutor", partial(ThreadPoolExecutor, initializer=AsIfOnGpu().__enter__))
    monkeypatch.setattr(limits, "_memory", lambda device: (8e9, 8e9))
    survey, meshing = Survey([p.camera for p in photos], ON_A_MAP), MeshSettings(trim_below=0.3, refine_megapixels=1)
    with AsIfOnGpu():
        gaussians, objective = fit(photos, 40, losses=LossSettings(planes=8, stiffness=8), budget=1000, device=GPU)
        scene = TrainedScene(gaussians, survey, [], objective, meshing, lambda: as_originals(photos))
        mesh, _ = export(scene, ExportSettings(format="glb"), None)
    assert mesh.texture.pixels.any() and sum(launches) > len(launches) / 2
