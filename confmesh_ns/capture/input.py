"""What the user's path leads to, before and after it has poses."""

from dataclasses import dataclass
from pathlib import Path

from confmesh_ns.capture.capture import Capture
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.reading import has_poses, read_saved
from confmesh_ns.system.files import real_path


@dataclass(frozen=True)
class Input:
    """The photos or video that the user named."""

    path: Path
    """Absolute, as later commands may start in another folder."""
    name: str
    """What to call the folder of its runs."""
    has_poses: bool


def find_input(path: Path) -> Input:
    """`path` is a folder of photos, a transforms.json or a video. Raises an InputError if it does not exist."""
    path = path.absolute()
    posed = has_poses(path)
    # The name is taken before links are followed, as they may lead to a folder of another name.
    return Input(real_path(path), (path.parent if posed and path.is_file() else path).stem, posed)


@dataclass(frozen=True)
class PosedInput:
    """The input with its poses, and the frame that it is trained in."""

    path: Path
    poses: Path | None
    """Our own file of poses, which `capture` and `frame` were read from."""
    capture: Capture
    frame: Frame

    @staticmethod
    def read(path: Path, poses: Path) -> "PosedInput":
        return PosedInput(path, poses, *read_saved(path, poses))
