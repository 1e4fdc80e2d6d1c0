"""The settings of timm classifiers."""

from yolotune.domain.families.native import CLASSIFIER, NO_LAYER_COUNT, PRETRAINED, TIMM_NAME
from yolotune.domain.families.profile import Argument, Profile

_LACKING = NO_LAYER_COUNT | dict.fromkeys(
    ["activation", "layers", "kernels", "kernel_size"], "its name decides its architecture. cnn:plain has it"
)

TIMM = Profile(
    name="timm",
    module="yolotune.training.native.timm_family",
    tasks=("classify",),
    models=TIMM_NAME,
    example="timm:resnet18",
    arguments=CLASSIFIER | PRETRAINED | {"views": Argument("int", high=1000)},
    lacks=lambda model: _LACKING,
)
