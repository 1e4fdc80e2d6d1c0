"""The settings of torchvision detectors."""

from yolotune.domain.families.profile import Profile
from yolotune.domain.families.shared import SHARED

TORCHVISION = Profile(
    name="torchvision",
    module="yolotune.training.native.torchvision_family",
    tasks=("detect",),
    models=r"(ssd|fasterrcnn|retinanet)[a-z0-9_]{0,60}",
    example="torchvision:retinanet",
    arguments=SHARED,
)
