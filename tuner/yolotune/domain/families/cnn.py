"""The settings of the plain CNN."""

from yolotune.domain.families.native import CLASSIFIER
from yolotune.domain.families.profile import Argument, Profile, choice

_LACKING = dict.fromkeys(["frozen", "freeze", "views"], "it has no pretrained backbone, and is trained from scratch")

CNN = Profile(
    name="cnn",
    module="yolotune.training.native.cnn_family",
    tasks=("classify",),
    models=r"plain",
    example="cnn:plain",
    arguments={
        **CLASSIFIER,
        "layers": Argument("int", low=1, high=32),
        "kernels": Argument("int", low=1, high=256),
        "kernel_size": Argument("int", low=1, high=11),
        "activation": choice("relu", "leaky_relu", "silu", "mish", "gelu", "elu", "hardswish", "tanh", "sigmoid"),
        "pretrained": choice(False, searchable=False),
    },
    lacks=lambda model: _LACKING,
)
