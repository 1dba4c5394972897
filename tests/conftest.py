import os

if "PYTEST_XDIST_WORKER" in os.environ:  # Workers share the cores, so no thread should spin while it waits.
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")

import pytest
import torch

from confmesh_ns.system.report import reporting

FIRST = ["test_bounds.py", "test_export.py", "test_find.py", "test_reconstruct.py", "test_viewer.py", "test_commands.py", "test_method.py", "test_cuda.py", "test_blocks.py", "test_api.py"]
"""One worker compiles the kernels while the other runs what needs none. Then come the longest, so both end together."""


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: FIRST.index(item.path.name) if item.path.name in FIRST else len(FIRST))


@pytest.fixture(autouse=True)
def own_report():
    """A warning is given once in a report, so tests must not share one."""
    with reporting():
        yield


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    """Tests of kernels also run on the GPU, where there is one."""
    return torch.device(request.param)
