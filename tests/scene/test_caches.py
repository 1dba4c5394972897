import torch

from confmesh_ns.stereo import greys
from confmesh_ns.system import spill
from tests.fitting import demo_photos


def test_tensors_past_the_limit_go_to_a_file_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "_FILE_BYTES", 4000)
    keep, tensors = spill.Spill(1000, tmp_path), [torch.rand(200), torch.rand(9, 7) > 0.5, *torch.rand(5, 3, 101)]
    kept = list(map(keep, tensors))
    assert [a is b for a, b in zip(kept, tensors)] == [True] * 2 + [False] * 5
    assert all(map(torch.equal, kept, tensors))
    assert not list(tmp_path.iterdir())


def test_a_small_cache_of_greys_gives_the_same_pixels(monkeypatch, device):
    photos = demo_photos()
    whole = greys.Greys(photos, [photo.camera for photo in photos], device)
    monkeypatch.setattr(greys, "cache_bytes", lambda device: 0)
    small, size = greys.Greys(photos, whole.cameras, device), photos[0].pixels[..., 0].numel()
    assert len(small.quads) < len(whole.quads)
    for index in [*range(20), *range(0, 20, 3)]:
        others = [(index + 7 * k) % 20 for k in range(1, 7)]
        for a, b in zip(small.warps(index, others)[1], whole.warps(index, others)[1]):
            assert torch.equal(small.quads[a : a + size], whole.quads[b : b + size])
