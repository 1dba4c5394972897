"""Our settings as nerfstudio configs.

Every nerfstudio command loads this module, so what a config builds is imported only when it is built. Saved runs name
these classes by module, so their names are fixed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

import yaml
from nerfstudio.configs.base_config import MachineConfig, ViewerConfig
from nerfstudio.data.datamanagers.full_images_datamanager import FullImageDatamanagerConfig
from nerfstudio.data.dataparsers.base_dataparser import DataParserConfig
from nerfstudio.engine.optimizers import AdamOptimizerConfig
from nerfstudio.engine.trainer import TrainerConfig
from nerfstudio.models.splatfacto import SplatfactoModelConfig
from nerfstudio.pipelines.base_pipeline import VanillaPipelineConfig
from tyro.conf import Suppress

from confmesh_ns.planning.schedule import MEANS_DECAY
from confmesh_ns.settings import DensitySettings, LossSettings, MeshSettings, SeedSettings, require_seed
from confmesh_ns.studio.flags import hide_inherited
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import write_whole

if TYPE_CHECKING:
    from confmesh_ns.capture.input import PosedInput
    from confmesh_ns.losses.custom import CustomLoss

LOOPBACK, EVERY_INTERFACE = "127.0.0.1", "0.0.0.0"


class _SavesOnlyFields:
    """Keeps attributes that are not dataclass fields out of config.yml. They last only as long as the object."""

    def __getstate__(self: Any) -> dict[str, Any]:
        names = {field.name for field in fields(self)}
        return {name: value for name, value in vars(self).items() if name in names}


@hide_inherited()
@dataclass
class ConfmeshDataParserConfig(_SavesOnlyFields, DataParserConfig):
    """How the photos are read."""

    max_image_size: int | None = None
    """Photos are shrunk until their longer side has at most this many pixels. This is for training: the mesh is
    refined and textured from the originals. By default it follows the device and the photos."""
    downscale_factor: Suppress[float] = 1.0
    """Set by `ns-render dataset`."""
    poses: Suppress[Path | None] = None
    """The file of poses that the run began from."""
    check_poses: bool = True
    """Leave out photos whose poses do not fit them, and stop if most do not."""
    refine_poses: bool = True
    """Adjust given poses and lenses, where that fits the photos clearly better. The mesh keeps their frame."""
    hold_out_every: int = 0
    """Keep every nth photo out of training, for ns-eval. With 0 all are trained on, and ns-eval scores every 8th."""
    posed = cast("PosedInput | None", None)
    """The input, if it has already been read."""
    find_run = cast(Any, None)
    """Gives the folder of the run that this config was loaded from."""
    scratch = cast("Path | None", None)
    """A folder for the photos that memory has no room for."""

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.dataparser import ConfmeshDataParser

        return ConfmeshDataParser(self)


@hide_inherited(but=("data", "train_cameras_sampling_strategy", "train_cameras_sampling_seed", "fps_reset_every"))
@dataclass
class ConfmeshDataManagerConfig(FullImageDatamanagerConfig):
    """How the photos are served."""

    dataparser: ConfmeshDataParserConfig = field(default_factory=ConfmeshDataParserConfig)
    cache_images: Literal["cpu", "gpu"] = "gpu"
    """Keep the photos in main memory, or on the training device as far as there is room."""

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.datamanager import ConfmeshDataManager

        return ConfmeshDataManager(self, **kwargs)


@hide_inherited(but=("color_corrected_metrics",))
@dataclass
class ConfmeshModelConfig(_SavesOnlyFields, SplatfactoModelConfig):
    """The method. Times are shares of the run."""

    seeds: SeedSettings = field(default_factory=SeedSettings)
    losses: LossSettings = field(default_factory=LossSettings)
    density: DensitySettings = field(default_factory=DensitySettings)
    mesh: MeshSettings = field(default_factory=MeshSettings)
    sh_degree: Literal[0, 1, 2, 3] = 2
    """The highest degree of the spherical harmonics. More renders reflections better, and dents shiny surfaces."""
    sh_degree_every: float = 1 / 30
    """The time between one degree being switched on and the next."""
    half_size_until: float = 0.3
    """Until this time, train at half the width and height."""
    least_alpha: float = 1 / 255
    """In training, each Gaussian is cut off where its α falls to this."""
    steps: Suppress[int] = 1
    """The run's length, copied from the trainer."""
    custom_losses = cast("Mapping[str, CustomLoss]", {})
    """Those that were passed to `reconstruct`."""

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

    lazy: bool = True
    """Leave alone the Gaussians and photos that a step does not see."""

    def setup(self, params: Any) -> Any:
        from confmesh_ns.training.adam import LazyAdam

        return LazyAdam(params, self.lr, self.eps, self.weight_decay, lazy=self.lazy)


@hide_inherited(but=("seed", "num_devices"))
@dataclass
class ConfmeshMachineConfig(MachineConfig):
    """Where to train."""

    device_type: Literal["auto", "cpu", "cuda"] = "auto"  # type: ignore[assignment]
    """With auto, an NVIDIA GPU if there is one."""

    def __post_init__(self) -> None:
        require_seed(self.seed)
        if self.num_devices != 1:
            raise InputError(
                "--machine.num-devices must be 1: each device would train a different model. "
                "To use several, run `confmesh reconstruct --blocks N`."
            )


@dataclass
class ConfmeshTrainerConfig(_SavesOnlyFields, TrainerConfig):
    """Photos to an unbounded mesh."""

    pipeline: ConfmeshPipelineConfig = field(default_factory=ConfmeshPipelineConfig)
    machine: ConfmeshMachineConfig = field(default_factory=ConfmeshMachineConfig)
    max_num_iterations: int | None = None  # type: ignore[assignment]
    """The number of steps. The whole schedule scales with it. By default it follows the device and the photos."""
    passes: int = 20
    """That default, on a CPU, in steps per photo of 640×480. Larger photos get fewer, and a small capture more."""
    detail: float = 1
    """Multiplies the pixels that photos are trained at by default. They get at least 640 a side, or 1,600 on a GPU."""
    means_lr_decay: float = MEANS_DECAY
    """The share of the means' learning rate that is left at the end."""
    steps_per_save: int = 0
    """Also save a checkpoint every so many steps. Without it one is saved at least every five minutes."""
    mixed_precision: Suppress[bool] = False
    use_grad_scaler: Suppress[bool] = False
    prompt: Suppress[str | None] = None
    load_scheduler: Suppress[bool] = False

    planned = False
    """Whether the input has been found, and the size, steps and budget chosen."""
    stored = False
    """Whether this is the config of a run that has begun, whose file must stay as it is."""
    named_runs: ClassVar[list[Path]] = []
    """The folders of the config files on a nerfstudio command's line. A patch sets this and the next."""
    every_interface_asked: ClassVar[bool] = False

    def print_to_terminal(self) -> None:
        """Hundreds of lines, all of them in config.yml, would bury the messages that matter."""

    def save_config(self) -> None:
        """Writes config.yml, once the run is planned. ns-train calls this sooner, when its input may yet be refused."""
        if self.planned:
            write_whole(self.get_base_dir() / "config.yml", yaml.dump(self).encode())

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Pass the config.yml that ns-train printed.")
        try:
            config = yaml.load(path.read_bytes(), Loader=yaml.Loader)
        except yaml.YAMLError as error:
            raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
        if not isinstance(config, cls):
            raise InputError(f"{path} is not the config of a confmesh run.")
        return config

    def setup(self, **kwargs: Any) -> Any:
        from confmesh_ns.studio.plan import prepare_ns_train
        from confmesh_ns.studio.stored import keep_input
        from confmesh_ns.studio.trainer import ConfmeshTrainer

        if not self.planned:
            prepare_ns_train(self)
        self.pipeline.datamanager.dataparser.scratch = self.get_base_dir()
        if not self.stored:
            keep_input(self.get_base_dir(), cast("PosedInput", self.pipeline.datamanager.dataparser.posed))
            self.save_config()
        return ConfmeshTrainer(self, **kwargs)

    def get_base_dir(self) -> Path:
        """nerfstudio's commands look for a run where it was trained. If it has moved, it is where their config is."""
        trained_in = super().get_base_dir()
        if trained_in.exists():
            return trained_in
        return next((folder for folder in self.named_runs if (folder / self.relative_model_dir).is_dir()), trained_in)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # nerfstudio's commands build the data parser of a loaded config without telling it where the run is.
        vars(self).update(state)
        self.pipeline.datamanager.dataparser.find_run = self.get_base_dir

    def __setattr__(self, name: str, value: Any) -> None:
        # ns-viewer replaces the run's viewer settings with its own, which listen on every interface unasked.
        replaced = name == "viewer" and isinstance(vars(self).get(name), ViewerConfig)
        if replaced and value.websocket_host == EVERY_INTERFACE and not self.every_interface_asked:
            value.websocket_host = LOOPBACK
        super().__setattr__(name, value)
