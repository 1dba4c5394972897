from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageFilter

from confmesh_ns.posing.find import find_poses
from confmesh_ns.posing.video import extract_frames
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import reporting
from tests.posing.test_find import CAMERAS, image_of


def record(path, frames, muxing=None, encoding=None, **settings):
    with av.open(path, "w", options=muxing) as container:
        stream = container.add_stream("libx264", 30, options={"crf": "8", "preset": "ultrafast"} | (encoding or {}))
        for name, value in ({"width": frames[0].width, "height": frames[0].height} | settings).items():
            setattr(stream.codec_context, name, value)
        for frame in frames:
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def first_frame(video):
    return np.asarray(Image.open(extract_frames(video, video.with_name("frames"))[0]), int)


def encoded_as_hdr(colours, curve):
    """sRGB colours as BT.2020 signals, with white at 203 cd/m² as BT.2408 has it."""
    linear = np.where(colours < 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    nits = 203 * linear @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    if curve == "pq":
        power = (nits / 10_000) ** 0.15930176
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits / 1000 @ (0.2627, 0.678, 0.0593))[..., None] ** (-1 / 6)
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize("curve, number", [("pq", 16), ("hlg", 18)])
def test_hdr_video_becomes_srgb(curve, number, tmp_path):
    colours = np.array([[[255, 255, 255], [200, 60, 40], [128, 128, 128], [60, 160, 220]]])
    signal = (65_535 * encoded_as_hdr(colours / 255, curve)).astype(np.uint16).repeat(64, axis=0).repeat(32, axis=1)
    frames = [av.VideoFrame.from_ndarray(signal, "rgb48le") for _ in range(3)]
    frames = [frame.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1) for frame in frames]
    tags = {"pix_fmt": "yuv420p10le", "color_trc": number, "color_primaries": 9, "colorspace": 9}
    assert abs(first_frame(record(tmp_path / "a.mov", frames, **tags))[32, 16::32] - colours).max() <= 8


def test_anamorphic_interlaced_video_gives_whole_frames_with_square_pixels(tmp_path):
    pixels = np.zeros((96, 96, 3), np.uint8)
    pixels[::2, 24:48] = pixels[1::2, 48:72] = 255  # A bar that moves between the two fields.
    frames = [av.VideoFrame.from_ndarray(pixels) for _ in range(60)]
    video = record(tmp_path / "a.mts", frames, {}, {"x264-params": "tff=1"}, sample_aspect_ratio=Fraction(4, 3))
    frame = first_frame(video)
    assert frame.shape == (96, 128, 3)
    assert frame[:, 36:60].min() > 230 and frame[:, 68:].max() < 25


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_video_that_is_cut_short_is_named(name, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(60, 64, 64, 3), dtype=np.uint8)
    video = record(tmp_path / name, list(map(av.VideoFrame.from_ndarray, noise)), {"movflags": "faststart"})
    with reporting() as report:
        first_frame(video)
        assert not report.warnings
        video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
        first_frame(video)
    assert [f"{name} is cut short" in warning for warning in report.warnings] == [True]


def test_a_sliver_of_video_is_refused(tmp_path):
    with pytest.raises(InputError, match="1920×16"):
        first_frame(record(tmp_path / "a.mp4", [av.VideoFrame(1920, 16, "yuv420p") for _ in range(3)]))


def test_a_rotated_10_bit_video_gives_sharp_upright_well_spaced_frames(tmp_path):
    ground = image_of(replace(CAMERAS[0], width=800, cx=400))
    shifts = np.concatenate([np.arange(0, 240, 2), np.full(200, 240), np.arange(240, 480, 2)])
    with av.open(tmp_path / "clip.mov", "w") as container:
        stream = container.add_stream("libx264", 30, options={"crf": "10", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 240, 320, "yuv420p10le"
        stream.set_display_rotation(-90)
        for number, shift in enumerate(shifts):
            image = ground.crop((int(shift), 0, int(shift) + 320, 240)).filter(
                ImageFilter.GaussianBlur(2 * (number % 3 > 0))
            )
            container.mux(stream.encode(av.VideoFrame.from_image(image.rotate(90, expand=True))))
        container.mux(stream.encode())
    paths = extract_frames(tmp_path / "clip.mov", tmp_path / "frames")
    numbers = np.array([int(path.stem[-6:]) for path in paths])
    assert not (numbers % 3).any()
    assert np.diff(shifts[numbers]).max() < 40
    assert np.mean(shifts[numbers] == 240) < 0.2
    first = int(shifts[numbers[0]])
    assert abs(np.asarray(Image.open(paths[0]), int) - ground.crop((first, 0, first + 320, 240))).mean() < 6

    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(InputError, match="cannot be read as a video"):
        find_poses(tmp_path / "notes.mp4", tmp_path / "cache")
