"""`confmesh-paper`: the published schedule, weights and meshing rule, on our depth."""

from nerfstudio.plugins.types import MethodSpecification

from confmesh_ns.settings import DensitySettings, LossSettings, MeshSettings, SeedSettings
from confmesh_ns.studio.config import ConfmeshModelConfig

from .common import trainer

MODEL = ConfmeshModelConfig(
    seeds=SeedSettings(stereo=False),
    losses=LossSettings(
        appearance="full",
        sky=False,
        ssim=0.2,
        confidence_beta=0.075,
        confidence_from=1 / 60,
        geometry_from=0.5,
        colour_variance=0.5,
        normal_variance=0.005,
        depth_normal=0.05,
        distortion=100,
        smoothness=0.01,
        extent=0.1,
        thickness=0,
        multi_view=0,
    ),
    density=DensitySettings(
        rule="paper",
        grow_from=1 / 60,
        grow_until=0.5,
        interval=100,
        reset_opacity_at=(0.1, 0.2, 0.3, 0.4),
        max_footprints=None,
        filter_size=0.2**0.5,
        move_in_pixels=False,
    ),
    mesh=MeshSettings(rule="paper", pivots="boxes", min_views=0),
    sh_degree=3,
    half_size_until=0,
)

RATES = {
    "means": 1.6e-4,
    "scales": 5e-3,
    "quats": 1e-3,
    "opacities": 0.05,
    "features_dc": 2.5e-3,
    "features_rest": 2.5e-3 / 20,
    "confidences": 2.5e-4,
    "exposures": 1e-3,
    "appearance": 1e-3,
    "sky": 0.02,
}

confmesh_paper = MethodSpecification(
    trainer("confmesh-paper", MODEL, RATES, detail=0, max_num_iterations=30_000, means_lr_decay=0.01, lazy=False),
    description="Confidence-Based Mesh Extraction from 3D Gaussians, with the paper's settings.",
)
