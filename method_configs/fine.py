"""`confmesh-fine`: the default method on larger photos, for longer."""

from dataclasses import replace

from nerfstudio.plugins.types import MethodSpecification

from confmesh_ns.planning.schedule import RATES, TRIM_BELOW
from confmesh_ns.settings import MeshSettings

from .common import trainer
from .default import MODEL

confmesh_fine = MethodSpecification(
    trainer(
        "confmesh-fine",
        replace(MODEL, mesh=MeshSettings(trim_below=TRIM_BELOW, refine_megapixels=64)),
        RATES,
        detail=2,
        passes=30,
    ),
    description="More detail, in about three times the time.",
)
