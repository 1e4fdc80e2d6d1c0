"""The ranges that Ultralytics' default space and the recipes' own spaces share."""

from yolotune.domain.space import Range


def usual_ranges(epochs: int) -> dict[str, Range]:
    return {
        "lrf": Range(low=0.005, high=0.5, log=True),
        "momentum": Range(low=0.8, high=0.98),
        "weight_decay": Range(low=2e-5, high=5e-3, log=True),
        "warmup_epochs": Range(low=0, high=min(5, round(epochs / 3, 1))),
        "box": Range(low=3, high=18, log=True),
        "cls": Range(low=0.2, high=3, log=True),
        "dfl": Range(low=0.6, high=4, log=True),
        "hsv_s": Range(low=0, high=0.9),
        "hsv_v": Range(low=0, high=0.7),
        "translate": Range(low=0, high=0.3),
        "scale": Range(low=0, high=0.9),
        "fliplr": Range(low=0, high=0.5),
        "mosaic": Range(low=0, high=1),
    }
