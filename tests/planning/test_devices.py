import pytest
import torch

from confmesh_ns.demo.scene import orbit
from confmesh_ns.planning import devices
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


def test_the_cuda_budget_shrinks_to_the_free_memory(monkeypatch):
    budgets = []
    for free in (80e9, 4e9):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device, free=free: (free, 80e9))
        budgets.append(gaussian_budget(torch.device("cuda"), orbit(100, 1600), "budget"))
    assert budgets[0] > 2 * budgets[1] > 0
