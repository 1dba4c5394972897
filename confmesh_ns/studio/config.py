"""Our settings as nerfstudio configs.

Every nerfstudio command loads this module, so what a config builds is imported only when it is built. Saved runs name
these classes by module, so their names are fixed.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml
from nerfstudio.configs.base_config import MachineConfig, ViewerConfig
from nerfstudio.data.datamanagers.full_images_datamanager import FullImageDatamanagerConfig
from nerfstudio.data.dataparsers.base_dataparser import DataParserConfig
from nerfstudio.engine.optimizers import AdamOptimizerConfig
from nerfstudio.engine.trainer import TrainerConfig
from nerfstudio.models.splatfacto import SplatfactoModelConfig
from nerfstudio.pipelines.base_pipeline import VanillaPipelineConfig
from tyro.conf import Suppress

from confmesh_ns.errors import exit_on_input_error
from confmesh_ns.files import write_whole
from confmesh_ns.settings import DensitySettings, LossSettings, MeshSettings, SeedSettings
from confmesh_ns.studio.flags import hide_inherited

LOOPBACK = "127.0.0.1"


@hide_inherited()
@dataclass
class ConfmeshDataParserConfig(DataParserConfig):
    """How the photos are read."""

    max_image_size: int | None = None
    """Photos are shrunk until their longer side has at most this many pixels. This is for training: the mesh is
    refined and textured from the originals. By default it follows the device and the photos."""
    downscale_factor: Suppress[float] = 1.0
    """Set by `ns-render dataset`."""
    poses: Suppress[Path | None] = None
    """The file of poses that we found, if the photos came with none."""
    hold_out_every: int = 0
    """Keep every nth photo out of training, for ns-eval. With 0 all are trained on, and ns-eval scores every 8th."""

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.dataparser import ConfmeshDataParser

        return ConfmeshDataParser(self)


@hide_inherited(but=("data", "train_cameras_sampling_strategy", "train_cameras_sampling_seed", "fps_reset_every"))
@dataclass
class ConfmeshDataManagerConfig(FullImageDatamanagerConfig):
    """How the photos are served."""

    dataparser: ConfmeshDataParserConfig = field(default_factory=ConfmeshDataParserConfig)
    cache_images: Literal["cpu", "gpu"] = "gpu"
    """Keep the photos in main memory, or on the training device. Past 500 photos it is always main memory."""

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.datamanager import ConfmeshDataManager

        return ConfmeshDataManager(self, **kwargs)


@hide_inherited(but=("color_corrected_metrics",))
@dataclass
class ConfmeshModelConfig(SplatfactoModelConfig):
    """The method. Times are shares of the run."""

    seeds: SeedSettings = field(default_factory=SeedSettings)
    losses: LossSettings = field(default_factory=LossSettings)
    density: DensitySettings = field(default_factory=DensitySettings)
    mesh: MeshSettings = field(default_factory=MeshSettings)
    sh_degree: Literal[0, 1, 2, 3] = 2
    """The highest degree of the spherical harmonics."""
    sh_degree_every: float = 1 / 30
    """The time between one degree being switched on and the next."""
    half_size_until: float = 0.3
    """Until this time, train at half the width and height."""
    least_alpha: float = 1 / 255
    """In training, each Gaussian is cut off where its α falls to this."""
    steps: Suppress[int] = 1
    """The run's length, copied from the trainer."""

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.model import ConfmeshModel

        return ConfmeshModel(self, **kwargs)


@dataclass
class ConfmeshPipelineConfig(VanillaPipelineConfig):
    """The photos and the method."""

    datamanager: ConfmeshDataManagerConfig = field(default_factory=ConfmeshDataManagerConfig)
    model: ConfmeshModelConfig = field(default_factory=ConfmeshModelConfig)


@hide_inherited(but=("lr", "eps", "weight_decay"))
@dataclass
class ConfmeshAdamConfig(AdamOptimizerConfig):
    """Adam, in one pass over memory."""

    fused: Suppress[bool] = True


@hide_inherited(but=("seed", "num_devices"))
@dataclass
class ConfmeshMachineConfig(MachineConfig):
    """Where to train."""

    device_type: Literal["auto", "cpu", "cuda"] = "auto"  # type: ignore[assignment]
    """With auto, an NVIDIA GPU if there is one."""


@dataclass
class ConfmeshTrainerConfig(TrainerConfig):
    """Photos to an unbounded mesh."""

    pipeline: ConfmeshPipelineConfig = field(default_factory=ConfmeshPipelineConfig)
    machine: ConfmeshMachineConfig = field(default_factory=ConfmeshMachineConfig)
    max_num_iterations: int | None = None  # type: ignore[assignment]
    """The number of steps. The whole schedule scales with it. By default it follows the device and the photos."""
    passes: int = 20
    """That default, on a CPU, in steps per photo of 640×480. Larger photos get fewer, and a small capture more."""
    detail: float = 1
    """Multiplies the pixels that photos are trained at by default. They get at least 640 a side, or 1,600 on a GPU."""
    means_lr_decay: float = 0.02
    """The share of the means' learning rate that is left at the end."""
    mixed_precision: Suppress[bool] = False
    use_grad_scaler: Suppress[bool] = False
    prompt: Suppress[str | None] = None
    load_scheduler: Suppress[bool] = False

    def print_to_terminal(self) -> None:
        """Hundreds of lines, all of them in config.yml, would bury the messages that matter."""

    def save_config(self) -> None:
        """ns-train's first call, so bad input stops it before anything is written, and what is saved is complete."""
        from confmesh_ns.studio.plan import plan_run

        with exit_on_input_error():
            plan_run(self)
            write_whole(self.get_base_dir() / "config.yml", yaml.dump(self).encode())

    def get_base_dir(self) -> Path:
        """nerfstudio's commands look for a run where it was trained. If it has moved, it is where their config is."""
        trained_in = super().get_base_dir()
        if trained_in.exists():
            return trained_in
        named = (Path(word.rpartition("--load-config=")[2]) for word in sys.argv if word.endswith("config.yml"))
        return next((path.parent for path in named if (path.parent / self.relative_model_dir).is_dir()), trained_in)

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.trainer import ConfmeshTrainer

        return ConfmeshTrainer(self, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        # ns-viewer replaces the run's viewer settings with its own, which listen on every interface unasked.
        replaced = name == "viewer" and isinstance(vars(self).get(name), ViewerConfig)
        if replaced and value.websocket_host == "0.0.0.0" and not any(word.endswith("0.0.0.0") for word in sys.argv):
            value.websocket_host = LOOPBACK
        super().__setattr__(name, value)
