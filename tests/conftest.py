import os

if "PYTEST_XDIST_WORKER" in os.environ:  # Workers share the cores, so no thread should spin while it waits.
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")

import pytest
import torch


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    """Tests of kernels also run on the GPU, where there is one."""
    return torch.device(request.param)
