from tests.kernels.test_cuda import python


def test_kernels_stay_in_bounds_and_finite(tmp_path):
    checking = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "1", "NUMBA_OPT": "1"}
    assert "passed" in python("-m", "pytest", "-q", "tests/kernels/bounded.py", **checking)
