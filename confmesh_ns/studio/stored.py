"""What a run keeps beside its checkpoints: the poses that it was trained on, and its report."""

from pathlib import Path

from confmesh_ns.capture import Frame, read_capture
from confmesh_ns.capture.input import PosedInput
from confmesh_ns.capture.saved import save_capture
from confmesh_ns.studio.checkpoints import find_checkpoint, read_checkpoint
from confmesh_ns.system.report import Report, current_report


def keep_input(run: Path, posed: PosedInput) -> None:
    save_capture(run / "capture.npz", posed.path, posed.capture, posed.frame)
    keep_report(run)


def keep_report(run: Path) -> None:
    current_report().save(run / "report.json")


def stored_report(run: Path) -> Report:
    return Report.read(run / "report.json")


def stored_input(run: Path, data: Path, poses: Path | None, frame: Frame | None = None) -> PosedInput:
    """The input at `data` as the `run` saw it. `poses` is from its config, and `frame` from its checkpoint."""
    if (own := run / "capture.npz").is_file():
        return PosedInput.read(data, own)
    # Runs of version 0.1.0 keep no poses: found ones are in the work folder, which may have moved as a whole.
    if poses:
        places = (base.joinpath(*poses.parts[-2:]) for up in run.resolve().parents for base in (up, up / "poses"))
        return PosedInput.read(data, next(filter(Path.is_file, (poses, *places)), poses))
    frame = frame or read_checkpoint(find_checkpoint(run / "nerfstudio_models")).extras().survey.frame
    return PosedInput(data, None, read_capture(data, as_released=True), frame)
