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


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(slots=True)
class Scene:
    """Tiles on a grey canvas, then a warp, a colour shift, flips and the order of channels."""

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
        parts, covered = [], 0
        for pixels, left, top in self.tiles:
            part = pixels[
                max(window.top - top, 0) : max(window.bottom - top, 0),
                max(window.left - left, 0) : max(window.right - left, 0),
            ]
            parts.append((part, max(left - window.left, 0), max(top - window.top, 0)))
            covered += part.size
        if covered < out.size:
            out[:] = GREY
        for part, left, top in parts:
            out[top : top + part.shape[0], left : left + part.shape[1]] = part

    def rows(self) -> tuple[int, int]:
        """The warped rows that tiles reach, and a grey one either side. Rows beyond these repeat the grey ones."""
        if self.warp is None or self.perspective:
            return 0, self.shape[0]
        c, d, y = self.warp[1].tolist()
        reach = [
            c * u + d * v + y
            for pixels, left, top in self.tiles
            for u in (left - 1, left + pixels.shape[1])
            for v in (top - 1, top + pixels.shape[0])
        ]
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
        height, _, channels = scene.shape
        top, bottom = scene.rows()
        picture = self._warped(scene, bottom)[top:]
        if scene.shift is not None:
            picture = self._shifted(picture, scene.shift)
        if scene.upside_down:
            top, bottom = height - bottom, height - top
        if scene.upside_down or scene.mirrored:
            axis = -1 if scene.upside_down and scene.mirrored else int(scene.mirrored)
            picture = cv2.flip(picture, axis, self._room("flipped", picture.shape))
        planes = list(out[:, top:bottom])
        if channels == 3:
            cv2.split(picture, planes[::-1] if scene.rgb else planes)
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

    def _shifted(self, picture: Pixels, shift: NDArray[np.float64]) -> Pixels:
        hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV, self._room("hsv", picture.shape))
        turn, saturation, value = shift_terms(shift)
        if picture.size < 3 * _SMALL:
            table = np.empty((1, 256, 3), np.uint8)
            table[0, :, 0] = (np.arange(256) + turn) % 180
            table[0, :, 1], table[0, :, 2] = _gain_table(saturation), _gain_table(value)
            cv2.LUT(hsv, table, hsv)
        else:
            *planes, wraps = self._room("planes", (4, *picture.shape[:2]))
            cv2.split(hsv, planes)
            np.less(planes[0], 180 - turn, out=wraps.view(np.bool_))
            wraps *= 180
            planes[0] -= 180 - turn
            planes[0] += wraps
            _scale(planes[1], saturation)
            _scale(planes[2], value)
            cv2.merge(planes, hsv)
        shifted: Pixels = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR, self._room("shifted", picture.shape))
        return shifted

    def _room(self, name: str, shape: tuple[int, ...]) -> Pixels:
        size = math.prod(shape)
        if name not in self._memory or self._memory[name].size < size:
            self._memory[name] = np.empty(size, np.uint8)
        return self._memory[name][:size].reshape(shape)


def shift_terms(shift: NDArray[np.float64]) -> tuple[int, float, float]:
    """What is added to OpenCV's hue, which runs to 180, and what saturation and value are multiplied by."""
    hue, saturation, value = shift.tolist()
    return math.floor(hue * 180) % 180, saturation + 1, value + 1


def _gain_table(gain: float) -> NDArray[np.float64]:
    return np.minimum(_RAMP * max(gain, 0), 255)


def _scale(plane: Pixels, gain: float) -> None:
    """Rounding down. OpenCV's scaling is twice as quick as its look-up, and as exact unless a product is near whole."""
    products = _RAMP[1:] * gain
    if gain > 0 and np.abs(products - products.round()).min() > 1e-4:
        cv2.convertScaleAbs(plane, plane, gain, -0.5)
    else:
        cv2.LUT(plane, _gain_table(gain).astype(np.uint8), plane)
