"""From the colour space of a photo or a video's frame to sRGB, which all our pixels and files are in."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import av
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageCms

# Curves and primaries, as ITU-T H.273 numbers them.
_SRGB_CURVE, _SRGB_PRIMARIES = 13, 1
_HDR_CURVES, _WIDE_PRIMARIES = (16, 18), (9, 11, 12)
"""PQ and HLG. BT.2020, DCI-P3 and Display P3."""


def image_in_srgb(image: Image.Image, tags: Mapping[Any, Any]) -> Image.Image:
    """An RGB, RGBA or CMYK image in sRGB, by the profile among its file's `tags`. Without one it is taken to be so."""
    if (profile := tags.get("icc_profile")) and (transform := _from_profile(profile, image.mode)):
        return transform.apply(image)
    if (numbered := tags.get("nclx_profile")) and numbered["color_primaries"] in _WIDE_PRIMARIES:
        frame = av.VideoFrame.from_image(image.convert("RGB"))
        frame.color_primaries, frame.color_trc = numbered["color_primaries"], numbered["transfer_characteristics"]
        converted = frame_in_srgb(frame, VideoReformatter())
        return Image.merge(image.mode, converted.split() + image.split()[3:])
    return image


def frame_in_srgb(frame: av.VideoFrame, converter: VideoReformatter) -> Image.Image:
    """A video's frames should share a `converter`, which is slow to set up. Ordinary video stays as it is."""
    curve = _SRGB_CURVE if frame.color_trc in _HDR_CURVES else None
    primaries = _SRGB_PRIMARIES if frame.color_primaries in _WIDE_PRIMARIES else None
    return converter.reformat(frame, format="rgb24", dst_color_trc=curve, dst_color_primaries=primaries).to_image()


@lru_cache(8)
def _from_profile(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is damaged or is for another mode, such as grey. Viewers ignore such a profile too."""
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, mode.replace("CMYK", "RGB"))  # type: ignore[arg-type]
    except ImageCms.PyCMSError:
        return None
