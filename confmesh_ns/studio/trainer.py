"""nerfstudio's training loop, with a schedule that follows the run's length and checkpoints that can be trusted."""

from __future__ import annotations

import copy
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from nerfstudio.engine.optimizers import Optimizers
from nerfstudio.engine.trainer import Trainer

from confmesh_ns.planning.schedule import learning_rate
from confmesh_ns.studio.checkpoints import Checkpoint, checkpoint_to_resume, read_checkpoint, write_checkpoint
from confmesh_ns.studio.guard import GuardedOptimizers
from confmesh_ns.system.errors import TrainingStopped
from confmesh_ns.system.memory import keep_freed_memory, stop_scanning_imports
from confmesh_ns.system.progress import say

if TYPE_CHECKING:
    from confmesh_ns.studio.config import ConfmeshTrainerConfig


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
        self._interrupted = self._loop_has_ended = False

    def setup(self, test_mode: Any = "val") -> None:
        torch.manual_seed(self.config.machine.seed)  # Finding the poses may have drawn random numbers.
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
        with self._ctrl_c_finishes_the_step():
            super().train()

    def train_iteration(self, step: int) -> Any:
        for name, optimizer in self.optimizers.optimizers.items():
            base = self.config.optimizers[name]["optimizer"].lr
            optimizer.param_groups[0]["lr"] = learning_rate(name, base, step, self.steps, self.config.means_lr_decay)
        # Seeded by the step, so that a resumed run makes the same random choices as an unbroken one.
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(self.config.machine.seed * 1_000_003 + step)
        self._finished_step = step
        return super().train_iteration(step)

    def save_checkpoint(self, step: int) -> None:
        """`step` is ignored: a loop that was stopped passes one that it has not run."""
        if self._finished_step < 0:
            return
        optimizers = {name: optimizer.state_dict() for name, optimizer in self.optimizers.optimizers.items()}
        saved = Checkpoint(self._finished_step, self.pipeline.state_dict(), optimizers)
        write_checkpoint(self.checkpoint_dir, saved, keep_older=not self.config.save_only_latest_checkpoint)

    def _load_checkpoint(self) -> None:
        if (path := checkpoint_to_resume(self.config)) is not None:
            saved = read_checkpoint(path)
            self.pipeline.load_pipeline(saved.pipeline, saved.step)
            self.optimizers.load_optimizers(saved.optimizers)
            self._finished_step, self._start_step = saved.step, saved.step + 1
            say(f"Resuming from {path}")

    @contextmanager
    def _ctrl_c_finishes_the_step(self) -> Iterator[None]:
        """A second Ctrl-C interrupts at once, as does one after the last step. Only the main thread gets signals."""
        usual = signal.getsignal(signal.SIGINT)

        def stop(number: int, frame: Any) -> None:
            signal.signal(signal.SIGINT, usual)
            self.stop_training = self._interrupted = True
            if self._loop_has_ended:
                signal.raise_signal(number)

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def _after_train(self) -> None:
        self._loop_has_ended = True
        if self._interrupted:
            self.save_checkpoint(self.step)
            say("Stopped. To go on, repeat the command" + self.gives_hints * f" with --load-dir {self.checkpoint_dir}")
            raise TrainingStopped
        super()._after_train()
        if skipped := int(self.optimizers.skipped):
            say(f"Skipped {skipped:,} of the steps, whose gradients were not finite.")
        if self.gives_hints:
            say(f"For the mesh: ns-export confmesh-mesh --load-config {self.base_dir / 'config.yml'} --output-dir mesh")
