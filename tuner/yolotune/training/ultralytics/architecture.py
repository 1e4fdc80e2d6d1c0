"""The factors that change a model's description: its activation and its neck."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

Architecture = dict[str, Any]
"""As in a model YAML. A layer is [its inputs, repeats, module, arguments]."""

ACTIVATIONS = {
    "silu": "SiLU()",
    "relu": "ReLU()",
    "leaky_relu": "LeakyReLU(0.1)",  # Darknet's slope
    "mish": "Mish()",
    "gelu": "GELU()",
    "elu": "ELU()",
    "hardswish": "Hardswish()",
}
_POOLING = ("SPP", "SPPF", "SPPELAN")
_WINDOWS = [5, 9, 13]  # those of YOLOv3-SPP


def own_activation(architecture: Architecture) -> str | None:
    given = str(architecture.get("activation") or ACTIVATIONS["silu"]).rpartition("nn.")[2]
    return next((name for name, layer in ACTIVATIONS.items() if layer == given), None)


def own_neck(architecture: Architecture) -> str:
    return "spp" if any(layer[2] in _POOLING for layer in _layers(architecture)) else "fpn"


def changed(architecture: Architecture, settings: Mapping[str, Any]) -> Architecture:
    """Layers keep their numbers where they can, since weights are loaded and frozen by number."""
    architecture = deepcopy(architecture)
    if (activation := settings.get("activation")) not in (None, own_activation(architecture)):
        architecture["activation"] = f"torch.nn.{ACTIVATIONS[activation]}"
    if (neck := settings.get("neck")) not in (None, own_neck(architecture)):
        (_add_pooling if neck == "spp" else _remove_pooling)(architecture)
    return architecture


def _layers(architecture: Architecture) -> list[list[Any]]:
    return [*architecture["backbone"], *architecture["head"]]


def _width(layers: list[list[Any]]) -> int:
    """Of the last of these layers that states one."""
    stated = [arguments[0] for *_, arguments in layers if arguments and isinstance(arguments[0], int)]
    return next((width for width in reversed(stated) if width > 1), 256)  # Concat's 1 is an axis


def _remove_pooling(architecture: Architecture) -> None:
    """Where the block also narrows its input, a 1 x 1 convolution does that, as in plain YOLOv3."""
    layers = _layers(architecture)
    for number, layer in enumerate(layers):
        if layer[2] in _POOLING:
            width = layer[3][0]
            keeps_width = layer[0] == -1 and width == _width(layers[:number])
            layer[1:] = [1, "nn.Identity", []] if keeps_width else [1, "Conv", [width, 1, 1]]


def _add_pooling(architecture: Architecture) -> None:
    """In place of the neck's first 1 x 1 convolution, as in YOLOv3-SPP, or else as a new layer after the backbone."""
    head, last = architecture["head"], len(architecture["backbone"]) - 1
    for layer in head:
        if layer[0] != -1 or layer[2] == "nn.Upsample":
            break
        if layer[2] == "Conv" and layer[3][1:3] in ([], [1], [1, 1]):
            layer[2:] = ["SPP", [layer[3][0], _WINDOWS]]
            return
    for number, layer in enumerate(head, last + 1):
        inputs = [
            each if each >= 0 else number + each for each in ([layer[0]] if isinstance(layer[0], int) else layer[0])
        ]
        moved = [each + (each >= last) for each in inputs]
        layer[0] = moved[0] if isinstance(layer[0], int) else moved
    head.insert(0, [-1, 1, "SPP", [_width(architecture["backbone"]), _WINDOWS]])
