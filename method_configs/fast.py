"""`confmesh-fast`: the default method on a short schedule."""

from nerfstudio.plugins.types import MethodSpecification

from confmesh_ns.planning.schedule import LEAST_ALPHA, PLANES, RATES, STIFFNESS, TRIM_BELOW
from confmesh_ns.settings import DensitySettings, LossSettings, MeshSettings, SeedSettings
from confmesh_ns.studio.config import ConfmeshModelConfig

from .common import trainer

MODEL = ConfmeshModelConfig(
    seeds=SeedSettings(widest_angle=120),  # There are few steps to refine them in.
    losses=LossSettings(planes=PLANES, stiffness=STIFFNESS),
    density=DensitySettings(grow=False),
    mesh=MeshSettings(trim_below=TRIM_BELOW, refine_megapixels=16),
    sh_degree=0,
    half_size_until=0.7,
    least_alpha=LEAST_ALPHA,
)

confmesh_fast = MethodSpecification(
    trainer("confmesh-fast", MODEL, RATES | {"means": 0.25}, detail=0.6, passes=3),
    description="A rougher mesh in a fraction of the time.",
)
