"""A request to train, which knows nothing of nerfstudio's config."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from confmesh_ns.capture.input import PosedInput
from confmesh_ns.capture.saved import folder_of
from confmesh_ns.losses.custom import CustomLoss
from confmesh_ns.settings import TrainingSettings
from confmesh_ns.system.files import fingerprint

_RECIPE = 5
"""Raised when the presets change, so that a run in the work folder that was trained otherwise is left as it is."""


@dataclass(frozen=True)
class Job:
    """The posed input and the user's choices for one run."""

    posed: PosedInput
    folder: Path
    """The run goes to folder/method/name."""
    training: TrainingSettings
    name: str | None = None
    """By default the job's `fingerprint`."""
    viewer: bool = False
    losses: Mapping[str, CustomLoss] = field(default_factory=dict)
    splat: Path | None = None
    """Gaussians to start from, and below, the file that gives their frame."""
    splat_transform: Path | None = None
    region: tuple[float, float, float, float, float, float] | None = None
    """The low and the high corner, in the trained frame, of the only box where Gaussians may grow."""

    def fingerprint(self, *more: object) -> str:
        """A short name that is the same for the same photos, poses and settings, and changes with any of them."""
        if self.losses:
            return f"custom-{uuid.uuid4().hex[:12]}"
        files = filter(None, [self.splat, self.splat_transform])
        capture = self.posed.capture.fingerprint(folder_of(self.posed.path), self.posed.frame.rotation.tolist())
        return fingerprint(files, self.splat.parent if self.splat else Path(), capture, _RECIPE, self.training, *more)
