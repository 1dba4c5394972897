import numpy as np
import pytest
import torch

from confmesh_ns.demo.scene import orbit
from confmesh_ns.planning import devices
from confmesh_ns.planning.limits import meshing_memory, require_memory, training_memory
from confmesh_ns.planning.sizing import gaussian_budget
from confmesh_ns.renderer import cpu
from confmesh_ns.system.errors import InputError

check = devices.require_right_answers.__wrapped__


def test_right_kernels_pass_the_cuda_self_check_and_a_wrong_gradient_fails_it(monkeypatch):
    check(torch.device("cpu"))
    right = cpu.draw_backward
    monkeypatch.setattr(cpu, "draw_backward", lambda *arguments: 1.02 * right(*arguments))
    with pytest.raises(InputError, match="differ from the reference"):
        check(torch.device("cpu"))


def test_a_cuda_kernel_that_cannot_run_is_reported_with_its_cause(monkeypatch):
    def fail(*arguments):
        raise OSError("libnvvm.so:\nnot found")

    monkeypatch.setattr(cpu, "draw", fail)
    with pytest.raises(InputError, match="cannot run our kernels.*libnvvm.so: not found"):
        check(torch.device("cpu"))


def test_a_gpu_that_cuda_cannot_use_is_an_error_unless_the_cpu_is_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(devices, "_has_nvidia_gpu", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match="the GPU cannot be used"):
        devices.choose_device()
    assert devices.choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert devices.choose_device().type == "cpu"


GPU, NO_POINTS = torch.device("cuda"), np.empty((0, 3))


def card(monkeypatch, gigabytes):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0.95e9 * gigabytes, 1e9 * gigabytes))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda device: 0)


def test_the_cuda_budget_shrinks_to_the_free_memory_but_not_for_photos_on_the_host(monkeypatch):
    budgets = {}
    for gigabytes, photos in ((80, 100), (12, 300), (4, 100)):
        card(monkeypatch, gigabytes)
        budgets[gigabytes] = gaussian_budget(GPU, orbit(photos, 1600), NO_POINTS, "budget")
    assert budgets[80] == pytest.approx(budgets[12], rel=0.2)
    assert budgets[80] > 2 * budgets[4] > 0


def test_a_thousand_large_photos_fit_a_card_of_8_gb_and_each_memory_is_checked(monkeypatch):
    card(monkeypatch, 8)
    cameras = orbit(1000, 1600)
    budget = gaussian_budget(GPU, cameras, NO_POINTS, "budget")
    assert budget > 500_000
    require_memory(training_memory(GPU, cameras, budget), "training", "")
    with pytest.raises(InputError, match="of the GPU's memory"):
        require_memory(meshing_memory(GPU, cameras, budget), "meshing", "")
    with pytest.raises(InputError, match="GB of memory"):
        require_memory(training_memory(GPU, orbit(1, 32) * 5_000_000, 0) | {GPU: 0}, "training", "")
