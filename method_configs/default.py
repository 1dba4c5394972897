"""`confmesh`: the settings' own defaults, with rates for a short run."""

from nerfstudio.plugins.types import MethodSpecification

from confmesh_ns.settings import MeshSettings
from confmesh_ns.studio.config import ConfmeshModelConfig

from .common import trainer

RATES = {
    "means": 0.15,
    "scales": 0.02,
    "quats": 0.006,
    "opacities": 0.05,
    "features_dc": 0.01,
    "features_rest": 2e-3,
    "confidences": 2.2e-3,
    "exposures": 3e-3,
    "appearance": 1e-3,
    "sky": 0.01,
}

MODEL = ConfmeshModelConfig(mesh=MeshSettings(refine_megapixels=32), half_size_until=0.5, least_alpha=0.04)

confmesh = MethodSpecification(
    trainer("confmesh", MODEL, RATES, steps_per_save=500),
    description="Photos to an accurate unbounded mesh, sized to the device and the capture.",
)
