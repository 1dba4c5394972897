import os

if "PYTEST_XDIST_WORKER" in os.environ:  # Workers share the cores, so no thread should spin while it waits.
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")
os.environ["TORCHDYNAMO_DISABLE"] = "1"  # As the confmesh command does, which saves each process three seconds.

import pytest
import torch

from confmesh_ns.system.report import reporting

FIRST = "bounds", "export", "find", "reconstruct", "viewer", "commands", "method", "cuda", "blocks", "api"
"""One worker compiles the kernels while the other runs what needs none. Then come the longest, so both end together."""


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(autouse=True)
def own_report():
    """A warning is given once in a report, so tests must not share one."""
    with reporting():
        yield


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    """Tests of kernels also run on the GPU, where there is one."""
    return torch.device(request.param)
