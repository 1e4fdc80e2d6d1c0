"""Models small enough to train in a test."""

from importlib.util import find_spec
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


def tiny_rtdetr(folder: Path) -> Path:
    """RT-DETR's decoder, with one layer and 20 queries, on two levels of features."""
    head = [[-1, 1, "Conv", [32, 3, 2]], [[3, 4], 1, "RTDETRDecoder", ["nc", 32, 20, 2, 2, 1, 32]]]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tiny-rtdetr.yaml"
    path.write_text(yaml.safe_dump({"nc": 80, "backbone": BACKBONE, "head": head}, sort_keys=False))
    return path


def narrowed(folder: Path, name: str) -> Path:
    """One of Ultralytics' own architectures, such as v3/yolov3.yaml, with few channels."""
    stock = Path(find_spec("ultralytics").origin).parent / "cfg" / "models" / name
    model = yaml.safe_load(stock.read_bytes()) | {"scales": {"n": [0.1, 0.125, 1024 if name[0] != "v" else 256]}}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"narrow-{stock.name}"
    path.write_text(yaml.safe_dump(model, sort_keys=False))
    return path
