"""The settings of timm classifiers."""

from yolotune.domain.families.profile import Profile
from yolotune.domain.families.shared import SHARED

TIMM = Profile(
    name="timm",
    module="yolotune.training.native.timm_family",
    tasks=("classify",),
    models=r"[a-z0-9_]{1,80}(.[A-Za-z0-9_-]{1,80})?",
    example="timm:resnet18",
    arguments=SHARED,
)
