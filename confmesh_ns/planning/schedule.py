"""The default learning rates, and how all rates change over a run. This module imports nothing."""

RATES = {
    "means": 0.15,
    "scales": 0.02,
    "quats": 0.006,
    "opacities": 0.05,
    "features_dc": 0.01,
    "features_rest": 2e-3,
    "confidences": 2.2e-3,
    "exposures": 8e-3,
    "appearance": 1e-3,
    "sky": 0.01,
}
"""By parameter group, and the means' in pixel footprints. They are several times the paper's, which gets a short run
to its end and leaves the Gaussians noisier. The confidences' is for the paper's 30,000 steps."""
MEANS_DECAY = 0.02
"""The share of the means' rate that is left at the end. Less settles them more finely, and stops them sooner."""
HALF_SIZE_UNTIL = 0.5
"""The share of the run at half size. Such steps cost about a third as much, and find no fine detail."""
LEAST_ALPHA = 0.04
"""Training cuts each Gaussian off at this α. More is faster, and differs more from the render that is meshed."""
PLANES, STIFFNESS = 8, 10
"""Like the next, these weights are not the settings' own defaults, which stored runs fall back on."""
TRIM_BELOW = 0.3
"""The confidence at which a surface is about as likely to be wrong as right."""

_PAPER_STEPS = 30_000
_FASTEST_CONFIDENCE = 0.055
"""More lets a very short run's confidences settle. It also carries them far past their ceiling, where no gradient
brings them back, and then the few that have gone furthest make all the others look doubtful."""


def learning_rate(group: str, base: float, step: int, steps: int, means_decay: float = MEANS_DECAY) -> float:
    """A parameter group's rate at this step of a run of `steps`, from its `base` rate."""
    if group == "confidences":
        return min(base * (_PAPER_STEPS / steps), max(base, _FASTEST_CONFIDENCE))
    return base * means_decay ** (step / steps) if group == "means" else base
