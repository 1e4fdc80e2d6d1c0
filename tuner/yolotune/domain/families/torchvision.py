"""The settings of torchvision detectors."""

from yolotune.domain.families.native import LOOP, NO_LAYER_COUNT, PRETRAINED, TIMM_NAME
from yolotune.domain.families.profile import Profile, choice


def _lacks(model: str) -> dict[str, str]:
    lacking = NO_LAYER_COUNT | dict.fromkeys(["activation", "neck"], "its name decides its architecture")
    if not model.startswith("torchvision:retinanet"):
        lacking["box_loss"] = "torchvision fixes its box loss at smooth L1. Its RetinaNet offers others"
    return lacking


TORCHVISION = Profile(
    name="torchvision",
    module="yolotune.training.native.torchvision_family",
    tasks=("detect",),
    models=rf"ssd300_vgg16|(ssd|fasterrcnn|retinanet)(_{TIMM_NAME})?",
    example="torchvision:retinanet",
    more_examples=("torchvision:fasterrcnn", "torchvision:ssd"),
    arguments={
        **LOOP,
        **PRETRAINED,
        "anchors": choice("stock", "clustered"),
        "box_loss": choice("l1", "smooth_l1", "giou", "diou", "ciou"),
        "scoring": choice("coco", "ultralytics", searchable=False),
    },
    lacks=_lacks,
)
