"""What the methods share."""

from typing import Any

from nerfstudio.configs.base_config import LoggingConfig, ViewerConfig

from confmesh_ns.studio.config import (
    LOOPBACK,
    ConfmeshAdamConfig,
    ConfmeshModelConfig,
    ConfmeshPipelineConfig,
    ConfmeshTrainerConfig,
)


def trainer(
    name: str, model: ConfmeshModelConfig, rates: dict[str, float], *, lazy: bool = True, **settings: Any
) -> ConfmeshTrainerConfig:
    """A method's config, with Adam at these `rates` for each parameter group. `settings` are the trainer's own."""
    return ConfmeshTrainerConfig(
        method_name=name,
        pipeline=ConfmeshPipelineConfig(model=model),
        optimizers={
            group: {"optimizer": ConfmeshAdamConfig(lr=rate, eps=1e-15, lazy=lazy), "scheduler": None}
            for group, rate in rates.items()
        },
        steps_per_eval_batch=0,
        vis="viewer",
        viewer=ViewerConfig(websocket_host=LOOPBACK, quit_on_train_completion=True),
        logging=LoggingConfig(profiler="none"),
        **settings,
    )
