import pytest
import torch


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    """Tests of kernels also run on the GPU, where there is one."""
    return torch.device(request.param)
