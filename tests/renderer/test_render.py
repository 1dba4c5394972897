import re

import numba
import pytest
import torch

from confmesh_ns.planning.schedule import LEAST_ALPHA
from confmesh_ns.renderer import cpu, render
from confmesh_ns.renderer.comparison import mismatches, random_gaussians, tilted_camera

CAMERA = tilted_camera(29, 21)
OFF_CENTRE = tilted_camera(29, 21, principal_point=(0.3, 0.6))
SCENES = {
    "round": (CAMERA, {}),
    "off-centre": (OFF_CENTRE, {}),
    "flat": (CAMERA, {"sizes": (0.15, 0.15, 1e-4), "filter_size": 1e-4}),
    "needles": (CAMERA, {"sizes": (0.3, 0.01, 0.01)}),
    "tiny": (CAMERA, {"sizes": (0.006, 0.006, 0.006), "filter_size": 0.003}),
    "reaching the camera plane": (OFF_CENTRE, {"depths": (-0.1, 0.6), "sizes": (0.2, 0.05, 0.01)}),
}


@pytest.mark.parametrize(("geometry", "least_alpha"), [(True, 1 / 255), (False, 1 / 255), (True, LEAST_ALPHA)])
@pytest.mark.parametrize("scene", SCENES)
def test_outputs_and_gradients_match_the_reference(scene, geometry, least_alpha, device):
    camera, options = SCENES[scene]
    gaussians = random_gaussians(camera, 150, **options).to(device)
    assert render(gaussians, camera).depth.count_nonzero() > 0
    assert mismatches(gaussians, camera, geometry=geometry, least_alpha=least_alpha) == {}


@pytest.mark.parametrize("sh_degree", [0, 1, 2])
def test_lower_harmonic_degrees_match_the_reference(sh_degree, device):
    gaussians = random_gaussians(CAMERA, 40).to(device)
    assert mismatches(gaussians, CAMERA, geometry=False, sh_degree=sh_degree) == {}


@pytest.mark.parametrize("count", [0, 10])
def test_a_view_that_sees_nothing_is_all_background(count, device):
    gaussians = random_gaussians(CAMERA, count, depths=(-2, -1)).to(device)
    gaussians.means.requires_grad_()
    rendering = render(gaussians, CAMERA)
    rendering.colour.sum().backward()
    assert (rendering.transmittance == 1).all()
    assert not rendering.depth.any()
    assert not gaussians.means.grad.any()


@pytest.mark.parametrize("seed", range(20))
def test_extreme_gaussians_give_finite_results(seed, device):
    generator = torch.Generator().manual_seed(seed)
    gaussians = random_gaussians(CAMERA, 60, seed=seed, depths=(-0.1, 1), filter_size=0.01 * (seed % 2))
    gaussians.scales.add_(torch.randn(60, 3, generator=generator) * (1 + seed))
    gaussians.opacities.mul_(1 + seed)
    gaussians.quats[0] = 0
    gaussians.means[1] = torch.tensor(CAMERA.centre)
    gaussians = gaussians.to(device)
    trained = [values.requires_grad_() for values in gaussians[:-1]]
    images = render(gaussians, CAMERA).image
    images.sum().backward()
    assert images.isfinite().all()
    assert all(values.grad.isfinite().all() for values in trained)


def test_the_thread_count_does_not_change_the_result():
    gaussians, results = random_gaussians(CAMERA, 100), []
    gaussians.means.requires_grad_()
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        results += torch.autograd.grad(render(gaussians, CAMERA).depth.sum(), gaussians.means)
    assert torch.equal(*results)


@pytest.mark.parametrize("routine, loops", [(cpu._draw_tile, 3), (cpu._draw_tile_backward, 2)])
def test_the_tile_loops_are_vectorised_in_float32(routine, loops):
    floats = [numba.types.Array(numba.float32, dimensions, "C") for dimensions in (2, 3)]
    head = (floats[0], floats[0], numba.int32[::1], numba.uint8[::1], numba.int64, numba.int64)
    backward = (numba.int64[::1], numba.int32[:, ::1], floats[1], floats[1], floats[0])
    signature = head + ((floats[0], numba.uint32[::1], floats[1]) if routine is cpu._draw_tile else backward)
    routine.compile(signature)
    code = routine.inspect_llvm(signature)
    # Each lane loop has a copy of the exponential, and this is one of its coefficients.
    vectorised = [block for block in code.split("\n\n") if re.search(r"<\d+ x float>.*0x3FDFFFF46", block)]
    assert len(vectorised) >= loops
    assert not re.search(r"\bdouble\b", code)
