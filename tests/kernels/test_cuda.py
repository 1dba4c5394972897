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


def test_cuda_kernels_match_their_references_in_the_simulator():
    tests = "tests/kernels/simulated.py", "tests/losses/test_fused.py", "tests/meshing/test_field.py"
    assert "passed" in python("-m", "pytest", "-q", *tests, NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1")


def test_cuda_kernels_compile_without_float64_calls_or_spills():
    report = json.loads(python("-m", "tests.kernels.compile_cuda", "75", "90").splitlines()[-1])
    assert {"cuda._replay_geometry sm_75", "projection.project sm_90", "field._look_up sm_90"} <= report.keys()
    assert {name: facts for name, facts in report.items() if facts["float64"] or facts["calls"]} == {}
    assert {facts["spilled"] for facts in report.values()} == {0}
