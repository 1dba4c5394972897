"""`confmesh`: all that we add to the paper, with rates for a short run."""

from nerfstudio.plugins.types import MethodSpecification

from confmesh_ns.planning.schedule import HALF_SIZE_UNTIL, LEAST_ALPHA, PLANES, RATES, STIFFNESS, TRIM_BELOW
from confmesh_ns.settings import LossSettings, MeshSettings
from confmesh_ns.studio.config import ConfmeshModelConfig

from .common import trainer

MODEL = ConfmeshModelConfig(
    losses=LossSettings(planes=PLANES, stiffness=STIFFNESS),
    mesh=MeshSettings(trim_below=TRIM_BELOW, refine_megapixels=32),
    sh_degree=0,  # Colours that change with the view can explain a wrong shape, such as a dent under a reflection.
    half_size_until=HALF_SIZE_UNTIL,
    least_alpha=LEAST_ALPHA,
)

confmesh = MethodSpecification(
    trainer("confmesh", MODEL, RATES),
    description="Photos to an accurate unbounded mesh, sized to the device and the capture.",
)
