"""nerfstudio's training loop, with a schedule that follows the run's length and checkpoints that can be trusted."""

import copy
import signal
from typing import Any

import torch
from nerfstudio.engine.optimizers import Optimizers
from nerfstudio.engine.trainer import Trainer

from confmesh_ns.errors import exit_on_input_error
from confmesh_ns.kernels.memory import keep_freed_memory, stop_scanning_imports
from confmesh_ns.progress import say
from confmesh_ns.studio.checkpoints import checkpoint_to_resume, read_checkpoint, write_checkpoint
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.studio.guard import GuardedOptimizers

_PAPER_STEPS = 30_000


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
        self._interrupted = False

    def setup(self, test_mode: Any = "val") -> None:
        with exit_on_input_error():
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
        self._usual_handler = signal.signal(signal.SIGINT, self._stop_after_this_step)
        with exit_on_input_error():
            super().train()

    def train_iteration(self, step: int) -> Any:
        factors = {"means": self.config.means_lr_decay ** (step / self.steps), "confidences": _PAPER_STEPS / self.steps}
        for name, optimizer in self.optimizers.optimizers.items():
            optimizer.param_groups[0]["lr"] = self.config.optimizers[name]["optimizer"].lr * factors.get(name, 1)
        # Seeded by the step, so that a resumed run makes the same random choices as an unbroken one.
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(self.config.machine.seed * 1_000_003 + step)
        self._finished_step = step
        return super().train_iteration(step)

    def save_checkpoint(self, step: int) -> None:
        """`step` is ignored: a loop that was stopped passes one that it has not run."""
        if self._finished_step < 0:
            return
        state = {
            "step": self._finished_step,
            "pipeline": self.pipeline.state_dict(),
            "optimizers": {name: optimizer.state_dict() for name, optimizer in self.optimizers.optimizers.items()},
        }
        write_checkpoint(self.checkpoint_dir, state, keep_older=not self.config.save_only_latest_checkpoint)

    def _load_checkpoint(self) -> None:
        if (path := checkpoint_to_resume(self.config)) is not None:
            state = read_checkpoint(path)
            self.pipeline.load_pipeline(state["pipeline"], state["step"])
            self.optimizers.load_optimizers(state["optimizers"])
            self._finished_step, self._start_step = state["step"], state["step"] + 1
            say(f"Resuming from {path}")

    def _stop_after_this_step(self, *_: object) -> None:
        self.stop_training = self._interrupted = True
        signal.signal(signal.SIGINT, self._usual_handler)

    def _after_train(self) -> None:
        signal.signal(signal.SIGINT, self._usual_handler)
        if self._interrupted:
            self.save_checkpoint(self.step)
            say("Stopped. To go on, repeat the command" + self.gives_hints * f" with --load-dir {self.checkpoint_dir}")
            raise SystemExit(130)
        super()._after_train()
        if skipped := int(self.optimizers.skipped):
            say(f"Skipped {skipped:,} of the steps, whose gradients were not finite.")
        if self.gives_hints:
            say(f"For the mesh: ns-export confmesh-mesh --load-config {self.base_dir / 'config.yml'} --output-dir mesh")
