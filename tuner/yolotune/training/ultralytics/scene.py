"""A training picture that is described first and painted last, so that only the pixels that are seen are touched.

The pixels are those of stock's mosaic, warp, colour shift and flips, bit for bit: OpenCV does the same arithmetic here.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
GREY = 114
_RAMP = np.arange(256.0)
_SMALL = 128 * 128  # pixels; below this one look-up beats several quicker passes


class Tile(NamedTuple):
    pixels: Pixels
    left: int
    top: int

    @property
    def right(self) -> int:
        return self.left + int(self.pixels.shape[1])

    @property
    def bottom(self) -> int:
        return self.top + len(self.pixels)


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(slots=True)
class Scene:
    """One tile, or four on a grey canvas; then a warp, a colour shift, flips and the order of channels."""

    tiles: list[Tile]
    canvas: tuple[int, int]
    """Height and width."""
    shape: tuple[int, ...]
    """Of the picture as it would be painted now. Stock's transforms read this, as they would an array's."""
    warp: NDArray[np.float32] | None = None
    perspective: bool = False
    shift: NDArray[np.float64] | None = None
    """Hue as a part of the circle; saturation and value as parts of themselves."""
    upside_down: bool = False
    mirrored: bool = False
    rgb: bool = False

    @classmethod
    def of(cls, picture: "Scene | NDArray[Any]") -> "Scene":
        if isinstance(picture, Scene):
            return picture
        return cls([Tile(picture.astype(np.uint8, copy=False), 0, 0)], picture.shape[:2], picture.shape)

    def window(self) -> Window:
        """The part of the canvas that the warp reads."""
        height, width = self.canvas
        whole = Window(0, 0, width, height)
        if self.warp is None or self.perspective:
            return whole
        (a, b, x), (c, d, y), _ = self.warp.tolist()
        if abs(area := a * d - b * c) < 1e-3:
            return whole
        corners = [(u - x, v - y) for u in (0, self.shape[1]) for v in (0, self.shape[0])]
        left, right = _span([(d * u - b * v) / area for u, v in corners], 2, width)
        top, bottom = _span([(a * v - c * u) / area for u, v in corners], 2, height)
        return Window(left, top, right, bottom)

    def lay(self, window: Window, out: Pixels) -> None:
        """That part of the canvas."""
        x, y, _, _ = window
        if len(self.tiles) > 1:  # they meet at a point, so grey shows only beyond the nearest of their far edges
            upper_left, upper_right, lower_left, lower_right = self.tiles
            out[: max(upper_left.top - y, upper_right.top - y, 0)] = GREY
            out[:, : max(upper_left.left - x, lower_left.left - x, 0)] = GREY
            out[max(min(lower_left.bottom, lower_right.bottom) - y, 0) :] = GREY
            out[:, max(min(upper_right.right, lower_right.right) - x, 0) :] = GREY
        for pixels, left, top in self.tiles:
            part = pixels[max(y - top, 0) : max(window.bottom - top, 0), max(x - left, 0) : max(window.right - left, 0)]
            out[max(top - y, 0) :, max(left - x, 0) :][: part.shape[0], : part.shape[1]] = part

    def rows(self) -> tuple[int, int]:
        """The warped rows that tiles reach, and a grey one either side. Rows beyond these repeat the grey ones."""
        if self.warp is None or self.perspective:
            return 0, self.shape[0]
        c, d, y = self.warp[1].tolist()
        reach = [c * u + d * v + y for t in self.tiles for u in (t.left - 1, t.right) for v in (t.top - 1, t.bottom)]
        return _span(reach, 3, self.shape[0])


def _span(values: list[float], margin: int, limit: int) -> tuple[int, int]:
    """Whole numbers around the values, within the limit and never empty."""
    first = min(max(math.floor(min(values)) - margin, 0), limit - 1)
    return first, max(min(math.ceil(max(values)) + margin, limit), first + 1)


class Painter:
    """Keeps its working memory from one picture to the next."""

    def __init__(self) -> None:
        self._memory: dict[str, Pixels] = {}

    def paint(self, scene: Scene, out: Pixels) -> None:
        """Into `out`, which has channels first."""
        height, width, channels = scene.shape
        top, bottom = scene.rows()
        picture = self._warped(scene, bottom)[top:]
        one, other = self._room("steps", (2, *picture.shape))
        if scene.shift is not None:
            cv2.cvtColor(picture, cv2.COLOR_BGR2HSV, one)
            _shift(one, scene.shift, other.reshape(3, -1, width))
            picture = cv2.cvtColor(one, cv2.COLOR_HSV2BGR, other)
        if scene.upside_down or scene.mirrored:
            cv2.flip(picture, -1 if scene.upside_down and scene.mirrored else int(scene.mirrored), one)
            picture = one
        if scene.upside_down:
            top, bottom = height - bottom, height - top
        if channels == 3:
            cv2.split(picture, list(out[:: -1 if scene.rgb else 1, top:bottom]))
        else:
            out[:, top:bottom] = picture.transpose(2, 0, 1)
        if top:
            out[:, :top] = out[:, top : top + 1].copy()
        if bottom < height:
            out[:, bottom:] = out[:, bottom - 1 : bottom].copy()

    def so_far(self, picture: Scene | Pixels) -> Pixels:
        """A new array, for the stock transforms that mix or change pixels before the colour shift."""
        return self._warped(picture, picture.shape[0]).copy() if isinstance(picture, Scene) else picture

    def _warped(self, scene: Scene, rows: int) -> Pixels:
        _, width, channels = scene.shape
        canvas = scene.tiles[0].pixels
        if len(scene.tiles) > 1:
            canvas = self._room("canvas", (*scene.canvas, channels))
            window = scene.window()
            scene.lay(window, canvas[window.top : window.bottom, window.left : window.right])
        if scene.warp is None:
            return canvas
        out = self._room("warped", (rows, width, channels))
        if scene.perspective:
            cv2.warpPerspective(canvas, scene.warp, (width, rows), out, borderValue=(GREY,) * 4)
        else:
            cv2.warpAffine(canvas, scene.warp[:2], (width, rows), out, borderValue=(GREY,) * 4)
        return out

    def _room(self, name: str, shape: tuple[int, ...]) -> Pixels:
        size = math.prod(shape)
        if name not in self._memory or self._memory[name].size < size:
            self._memory[name] = np.empty(size, np.uint8)
        return self._memory[name][:size].reshape(shape)


def shift_terms(shift: NDArray[np.float64]) -> tuple[int, float, float]:
    """What is added to OpenCV's hue, which runs to 180, and what saturation and value are multiplied by."""
    hue, saturation, value = shift.tolist()
    return math.floor(hue * 180) % 180, saturation + 1, value + 1


def _shift(hsv: Pixels, shift: NDArray[np.float64], planes: Pixels) -> None:
    """In place. OpenCV looks values up in a table one at a time, so in a large picture arithmetic does it quicker."""
    turn, *gains = shift_terms(shift)
    products = np.maximum(gains, 0)[:, None] * _RAMP
    tables = np.empty((1, 256, 3), np.uint8)
    tables[0, :, 0], tables[0, :, 1:] = (_RAMP + turn) % 180, np.minimum(products, 255).T
    if planes[0].size < _SMALL:
        cv2.LUT(hsv, tables, hsv)
        return
    hue, *scaled = cv2.split(hsv, list(planes))
    wraps = hsv.reshape(planes.shape)[0]
    np.less(hue, 180 - turn, out=wraps.view(np.bool_))
    wraps *= 180
    hue -= 180 - turn
    hue += wraps
    margins = np.abs(products - products.round())[:, 1:].min(1)
    for channel, (plane, gain, margin) in enumerate(zip(scaled, gains, margins, strict=True), 1):
        if margin > 1e-4:  # single precision rounds down as the table does, unless a product is nearly whole
            cv2.convertScaleAbs(plane, plane, gain, -0.5)
        else:
            cv2.LUT(plane, tables[0, :, channel].copy(), plane)
    cv2.merge([hue, *scaled], hsv)
