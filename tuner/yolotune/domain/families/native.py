"""The settings of the training loop that timm's, torchvision's and the plain CNN's families share."""

from yolotune.domain.families.profile import Argument, choice
from yolotune.domain.families.shared import PLATEAU, shared

LOOP: dict[str, Argument] = {
    **shared("optimizer", "lr0", "lrf", "momentum", "weight_decay", "warmup_epochs", "batch", "patience"),
    "cos_lr": choice(True, False),
    "amp": choice(True, False, searchable=False),
    **PLATEAU,
    **shared("degrees", "translate", "scale", "shear", "fliplr"),
    **dict.fromkeys(["flipud", "hsv_h", "hsv_s", "hsv_v"], Argument("float")),
}

CLASSIFIER: dict[str, Argument] = {
    **LOOP,
    **shared("dropout"),
    "head_units": Argument("int", high=16_384),
    "pad": choice(True, False),
}

PRETRAINED: dict[str, Argument] = {**shared("pretrained"), "frozen": choice(True, False)}

TIMM_NAME = r"[a-z0-9_]{1,80}(\.[A-Za-z0-9_-]{1,80})?"
NO_LAYER_COUNT = {"freeze": "its layers have no numbers. Its whole backbone is frozen with frozen=true"}
