"""nerfstudio's training loop, with a schedule that follows the run's length and checkpoints that can be trusted."""

from __future__ import annotations

import copy
import shlex
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, cast

import torch
from nerfstudio.engine.optimizers import Optimizers
from nerfstudio.engine.trainer import Trainer

from confmesh_ns.checks.surface import judge_surface
from confmesh_ns.planning.schedule import learning_rate
from confmesh_ns.studio.checkpoints import Checkpoint, checkpoint_to_resume, read_checkpoint, write_checkpoint
from confmesh_ns.studio.guard import GuardedOptimizers
from confmesh_ns.studio.stored import keep_report
from confmesh_ns.system.errors import TrainingStopped
from confmesh_ns.system.memory import keep_freed_memory, stop_scanning_imports
from confmesh_ns.system.progress import say
from confmesh_ns.system.report import stage, warn

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshTrainerConfig

_SOONEST_SAVE, _LATEST_SAVE = 5, 300
"""In seconds. Between these, a checkpoint is saved whenever the time in training has doubled."""


class ConfmeshTrainer(Trainer):
    config: ConfmeshTrainerConfig
    optimizers: GuardedOptimizers
    gives_hints = True
    """Say which of nerfstudio's commands to run next."""

    def __init__(self, config: ConfmeshTrainerConfig, local_rank: int = 0, world_size: int = 1) -> None:
        super().__init__(config, local_rank, world_size)
        keep_freed_memory()
        stop_scanning_imports()
        self.steps: int = config.pipeline.model.steps
        self._finished_step = -1
        self._interrupted = self._judged = self._loop_has_ended = False
        self._training = ExitStack()
        self._saver, self._saving = ThreadPoolExecutor(1), cast("Future[None] | None", None)
        self._began = self._saved_at = time.monotonic()

    def setup(self, test_mode: Any = "val") -> None:
        torch.manual_seed(self.config.machine.seed)  # Finding the poses may have drawn random numbers.
        with stage("loading and seeding"):
            super().setup(test_mode)
            model = self.pipeline.model
            model.objective.prepare(self.pipeline.datamanager.train_photos, model.gaussians)

    def setup_optimizers(self) -> Optimizers:
        """The Gaussians must exist by now: optimisers hold on to them, and the viewer is about to draw them."""
        if checkpoint_to_resume(self.config) is None:
            self.pipeline.model.seed(self.pipeline.datamanager.train_photos)
        return GuardedOptimizers(self.config.optimizers.copy(), self.pipeline.get_param_groups())

    def train(self) -> None:
        if self._start_step >= self.steps:
            say(f"The checkpoint has already done {self._start_step:,} steps. Raise --max-num-iterations for more.")
        # nerfstudio counts its iterations from the step that it resumes at.
        self.config = copy.copy(self.config)
        self.config.max_num_iterations = self.steps - self._start_step
        with self._signals_finish_the_step(), self._training:
            self._training.enter_context(stage("training"))
            self._training.callback(self._finish_saving)
            self._began = self._saved_at = time.monotonic()
            super().train()
        self._end_viewer()

    def train_iteration(self, step: int) -> Any:
        if time.monotonic() - self._saved_at > min(max(self._saved_at - self._began, _SOONEST_SAVE), _LATEST_SAVE):
            self.save_checkpoint(step)
        for name, optimizer in self.optimizers.optimizers.items():
            base = self.config.optimizers[name]["optimizer"].lr
            optimizer.param_groups[0]["lr"] = learning_rate(name, base, step, self.steps, self.config.means_lr_decay)
        # Seeded by the step, so that a resumed run makes the same random choices as an unbroken one.
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(self.config.machine.seed * 1_000_003 + step)
        self._finished_step = step
        if self.viewer_state and step % 10 == 0:  # nerfstudio counts only when it redraws, which on a CPU is seldom.
            self.viewer_state.update_step(step)
        return super().train_iteration(step)

    def save_checkpoint(self, step: int) -> None:
        """`step` is ignored: a loop that was stopped passes one that it has not run."""
        if self._finished_step < 0:
            return
        if self._finished_step == self.steps - 1 and not self._judged:
            self._judge()
        optimizers = {name: optimizer.state_dict() for name, optimizer in self.optimizers.optimizers.items()}
        self._finish_saving()
        saved = Checkpoint(self._finished_step, self.pipeline.state_dict(), optimizers).copied()
        keep_older = not self.config.save_only_latest_checkpoint
        self._saving = self._saver.submit(write_checkpoint, self.checkpoint_dir, saved, keep_older=keep_older)
        self._saved_at = time.monotonic()
        if self._loop_has_ended:
            self._finish_saving()

    def _finish_saving(self) -> None:
        """Training goes on while a checkpoint is written. This waits for that, and raises what went wrong."""
        if self._saving:
            self._saving.result()

    def _judge(self) -> None:
        """Comes before the last checkpoint is saved, so that no finished run lacks its verdict."""
        data: Any = self.pipeline.datamanager
        self._judged = True
        judge_surface(self.pipeline.model.gaussians, data.train_photos, data.train_dataset.image_filenames)
        if skipped := int(self.optimizers.skipped):
            warn(f"training skipped {skipped:,} of the steps, whose gradients were not finite.")
        self._training.close()
        keep_report(self.base_dir)

    def _load_checkpoint(self) -> None:
        if (path := checkpoint_to_resume(self.config)) is not None:
            saved = read_checkpoint(path)
            self.pipeline.load_pipeline(saved.pipeline, saved.step)
            self.optimizers.load_optimizers(saved.optimizers)
            self._finished_step, self._start_step = saved.step, saved.step + 1
            say(f"Resuming from {path}")

    @contextmanager
    def _signals_finish_the_step(self) -> Iterator[None]:
        """For Ctrl-C and SIGTERM. A second one acts at once, as does one after the last step."""
        # Only the main thread gets signals.
        numbers = (signal.SIGINT, signal.SIGTERM) * (threading.current_thread() is threading.main_thread())
        usual = {number: signal.getsignal(number) for number in numbers}

        def restore() -> None:
            for number, handler in usual.items():
                signal.signal(number, handler)

        def stop(number: int, frame: Any) -> None:
            restore()
            self.stop_training = self._interrupted = True
            if self._loop_has_ended:
                signal.raise_signal(number)

        for number in usual:
            signal.signal(number, stop)
        try:
            yield
        finally:
            restore()

    def _after_train(self) -> None:
        self._loop_has_ended = True
        if self._interrupted:
            self.save_checkpoint(self.step)
            flag = f" with --load-dir {shlex.quote(str(self.checkpoint_dir))}"
            say("Stopped. To go on, repeat the command" + self.gives_hints * flag)
            self._end_viewer()
            raise TrainingStopped
        super()._after_train()
        if self.gives_hints:
            config = shlex.quote(str(self.base_dir / "config.yml"))
            say(f"For the mesh: ns-export confmesh-mesh --load-config {config} --output-dir mesh")

    def _train_complete_viewer(self) -> None:
        """nerfstudio would wait here for good. `_end_viewer` does that, once the page has the mesh."""

    def _end_viewer(self) -> None:
        if (hooks := self.pipeline.model.viewer_hooks).panel:
            hooks.conclude(self._finished_step + 1, finished=not self._interrupted)
