"""Settings that mean the same in every family that has them. A family takes those that it honours."""

from yolotune.domain.families.profile import MANY, Argument, choice

SHARED: dict[str, Argument] = {
    "optimizer": choice("SGD", "Adam", "AdamW", "NAdam", "RAdam", "RMSProp"),
    "lr0": Argument("float", low=1e-12),
    "momentum": Argument("float", low=1e-12, high=1 - 1e-9),  # Nesterov SGD refuses 0, and Adam refuses 1
    **dict.fromkeys(["lrf", "weight_decay", "dropout", "translate", "scale", "fliplr"], Argument("float")),
    "warmup_epochs": Argument("float", high=MANY),
    "batch": Argument("int", low=1, high=MANY),
    "freeze": Argument("int", high=MANY),
    **dict.fromkeys(["degrees", "shear"], Argument("float", low=-360, high=360)),
    "patience": Argument("int", high=1e9, searchable=False),
    "pretrained": choice(True, False, searchable=False),
}

PLATEAU: dict[str, Argument] = {
    "lr_patience": Argument("int", high=MANY),
    "lr_factor": Argument("float", low=1e-12),
    "loss_patience": Argument("int", high=MANY, searchable=False),
}
"""Those of `domain.plateau`."""


def shared(*names: str) -> dict[str, Argument]:
    return {name: SHARED[name] for name in names}
