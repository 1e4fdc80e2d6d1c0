"""The settings of the plain CNN."""

from yolotune.domain.families.profile import Profile
from yolotune.domain.families.shared import SHARED

CNN = Profile(
    name="cnn",
    module="yolotune.training.native.cnn_family",
    tasks=("classify",),
    models=r"plain",
    example="cnn:plain",
    arguments=SHARED,
)
