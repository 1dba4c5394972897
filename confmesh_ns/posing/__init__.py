"""Finding the poses of photos or of a video's frames, with pycolmap."""

from confmesh_ns.posing.find import find_poses, pose

__all__ = ["find_poses", "pose"]
