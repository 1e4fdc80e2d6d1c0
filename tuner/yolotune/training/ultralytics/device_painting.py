"""Warps, shifts the colours of and flips a whole batch on the training device.

The draws and the labels are the host's, and so stock's. Pixels differ from OpenCV's by rounding.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import grid_sample

from yolotune.training.ultralytics.scene import GREY, Pixels, Scene, shift_terms

_CHUNK = 16  # pictures painted at once, which bounds the memory taken from training


def describe(scenes: Sequence[Scene], room: Callable[[int], Pixels]) -> dict[str, NDArray[np.generic]]:
    """The host's part: the windows of canvas that will be seen, end to end, and what to do with each."""
    height, width, channels = scenes[0].shape
    windows = [scene.window() for scene in scenes]
    sizes = np.array([(window.bottom - window.top, window.right - window.left, channels) for window in windows])
    lengths = sizes.prod(1)
    pixels = room(int(lengths.sum()))
    steps = np.empty((len(scenes), 14), np.float32)
    for scene, window, size, part, row in zip(
        scenes, windows, sizes, np.split(pixels, lengths.cumsum()[:-1]), steps, strict=True
    ):
        scene.lay(window, part.reshape(size))
        source = np.eye(3) if scene.warp is None else np.linalg.pinv(scene.warp.astype(np.float64))
        for axis, flipped, length in ((0, scene.mirrored, width), (1, scene.upside_down, height)):
            if flipped:
                source[:, 2] += source[:, axis] * (length - 1)
                source[:, axis] *= -1
        source[0] -= window.left * source[2]
        source[1] -= window.top * source[2]
        row[:9] = source.ravel()
        row[9:12] = (0, 1, 1) if scene.shift is None else shift_terms(scene.shift)
        row[12:] = scene.shift is not None, scene.rgb
    return {"img": pixels, "windows": sizes, "steps": steps, "size": np.array([height, width])}


def paint(pixels: torch.Tensor, windows: list[list[int]], steps: torch.Tensor, size: list[int]) -> torch.Tensor:
    """The device's part. Nothing here waits for the device."""
    parts = pixels.split([height * width * channels for height, width, channels in windows])
    laid = [part.view(window).permute(2, 0, 1) for part, window in zip(parts, windows, strict=True)]
    out = pixels.new_empty((len(laid), windows[0][2], *size))
    for start in range(0, len(laid), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        terms = steps[chunk].T[..., None, None]
        pictures = _warped(laid[chunk], terms[:9], size)
        if pictures.shape[1] == 3:
            shifting, rgb = terms[12:, :, None] > 0
            pictures = torch.where(shifting, _shifted(pictures, *terms[9:12]), pictures).byte()
            pictures = torch.where(rgb, pictures.flip(1), pictures)
        out[chunk] = pictures
    return out


def _warped(laid: list[torch.Tensor], source: torch.Tensor, size: list[int]) -> torch.Tensor:
    height, width = (max(window.shape[axis] for window in laid) for axis in (1, 2))
    canvas = laid[0].new_full((len(laid), len(laid[0]), height, width), GREY)
    for place, window in zip(canvas, laid, strict=True):
        place[:, : window.shape[1], : window.shape[2]] = window
    rows, columns = (torch.arange(length, device=source.device) for length in size)
    x, y, depth = (a * columns + (b * rows[:, None] + c) for a, b, c in source.split(3))  # a matmul could be TF32
    grid = torch.stack([(x / depth + 0.5) * (2 / width) - 1, (y / depth + 0.5) * (2 / height) - 1], dim=-1)
    return grid_sample(canvas.float().sub_(GREY), grid, align_corners=False).add_(GREY).round_()  # it pads with 0


def _shifted(
    pictures: torch.Tensor, turn: torch.Tensor, saturate: torch.Tensor, brighten: torch.Tensor
) -> torch.Tensor:
    """Through hue, saturation and value in whole numbers, as OpenCV holds them."""
    blue, green, red = pictures.unbind(1)
    value = pictures.amax(1)
    spread = value - pictures.amin(1)
    sixths = torch.where(
        value == red, green - blue, torch.where(value == green, blue - red + 2 * spread, red - green + 4 * spread)
    )
    hue = ((30 * sixths / spread.clamp(min=1)).round_() + turn) / 30
    saturation = ((255 * spread / value.clamp(min=1)).round_() * saturate).floor_().clamp_(0, 255) / 255
    value = (value * brighten).floor_().clamp_(0, 255)
    phase = (hue[:, None] + torch.arange(1, 6, 2, device=hue.device)[:, None, None]) % 6
    dimming = torch.minimum(phase, 4 - phase).clamp_(0, 1)
    return (value[:, None] * (1 - saturation[:, None] * dimming)).floor_()  # OpenCV truncates here
