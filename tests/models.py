"""Models small enough to train in a test."""

from pathlib import Path

import yaml

BACKBONE = [
    [-1, 1, "Conv", [8, 3, 2]],
    [-1, 1, "Conv", [16, 3, 2]],
    [-1, 1, "Conv", [32, 3, 2]],
    [-1, 1, "C2f", [32, True]],
]
HEADS = {
    "detect": ("Detect", ["nc"]),
    "segment": ("Segment", ["nc", 8, 16]),
    "pose": ("Pose", ["nc", "kpt_shape"]),
    "obb": ("OBB", ["nc", 1]),
    "classify": ("Classify", ["nc"]),
}


def tiny_model(folder: Path, task: str, *, yolo26: bool = False) -> Path:
    """A model YAML like pico's. With `yolo26`, it has that family's two heads and no DFL."""
    head, arguments = HEADS[task]
    model = {"nc": 80}
    if task == "pose":
        model["kpt_shape"] = [17, 3]
    if yolo26:
        model |= {"end2end": True, "reg_max": 1}
        head += "26" if task in ("segment", "pose", "obb") else ""
    model |= {"backbone": BACKBONE, "head": [[-1 if task == "classify" else [3], 1, head, arguments]]}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"tiny-{task}{'-26' if yolo26 else ''}.yaml"
    path.write_text(yaml.safe_dump(model, default_flow_style=None, sort_keys=False))
    return path
