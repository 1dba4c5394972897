"""The CUDA kernels without a GPU: run in numba-cuda's simulator, and compiled for real architectures."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(find_spec("numba_cuda") is None, reason="numba-cuda is not installed")
ROOT = Path(__file__).parents[2]


def python(*arguments, **environment):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()[-4000:]
    return done.stdout.decode()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    calls = tmp_path_factory.mktemp("kernels") / "calls.pt"
    return json.loads(python("-m", "tests.kernels.compile_cuda", calls, "75", "90").splitlines()[-1]), calls


def test_cuda_kernels_match_their_references_in_the_simulator(compiled):
    simulator = {"NUMBA_ENABLE_CUDASIM": "1", "NUMBA_DISABLE_JIT": "1", "CALLS": str(compiled[1])}
    assert "passed" in python("-m", "pytest", "-q", "--tb=short", "tests/kernels/simulated.py", **simulator)


def test_cuda_kernels_compile_without_float64_calls_or_spills(compiled):
    report = compiled[0]
    assert {"cuda._replay_geometry sm_75", "projection.project sm_90", "field._look_up sm_90"} <= report.keys()
    assert {name: facts for name, facts in report.items() if facts["float64"] or facts["calls"]} == {}
    assert {facts["spilled"] for facts in report.values()} == {0}
