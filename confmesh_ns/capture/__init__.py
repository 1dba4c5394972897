"""From the user's folder to posed photos and sparse points, and the frame that we train in."""

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.reading import has_poses, read_capture
from confmesh_ns.patches.colmap_signals import give_back_sigterm

__all__ = ["Capture", "Frame", "Shot", "has_poses", "read_capture"]

give_back_sigterm()
