"""The contact sheet: a few pictures with their labels drawn as training will see them."""

import colorsys
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from yolotune.data import pictures
from yolotune.data.ignored import painted_over
from yolotune.data.listing import SPLITS, Box
from yolotune.data.scan import Item
from yolotune.domain.errors import InputError
from yolotune.domain.record import Record, Task

_COLUMNS = 4
_SIDE = 400
_CAPTION = 20
_TILES = {"train": 8, "val": 4, "test": 4}
_MAX_NAMED = 12  # with more objects than this, each class is named once


class Tile(Record):
    path: str
    caption: str
    rows: list[list[float]]
    ignored: tuple[Box, ...]


def choose_tiles(items: list[Item]) -> list[Tile]:
    """Spread evenly through each split."""
    tiles = []
    for split in SPLITS:
        members = [item for item in items if item.split == split]
        count = min(len(members), _TILES[split])
        for item in (members[index * len(members) // count] for index in range(count)):
            name = item.name if len(item.name) < 52 else f"{item.name[:30]}...{item.name[-18:]}"
            rows = [list(row) for row in item.rows]
            tiles.append(Tile(path=item.path, caption=f"{split}: {name}", rows=rows, ignored=item.ignored))
    return tiles


def draw_sheet(tiles: list[Tile], classes: list[str], task: Task, keypoint_step: int, file: Path) -> None:
    drawn = []
    for tile in tiles:
        with suppress(*pictures.FAULTS):  # the check has reported it
            drawn.append((_draw_tile(tile, classes, task, keypoint_step), tile.caption))
    width, height = _SIDE + 4, max((picture.height for picture, _ in drawn), default=0) + _CAPTION
    sheet = Image.new("RGB", (_COLUMNS * width, max(-(-len(drawn) // _COLUMNS), 1) * height), "#202020")
    pen = ImageDraw.Draw(sheet)
    for index, (picture, caption) in enumerate(drawn):
        left, top = index % _COLUMNS * width + 2, index // _COLUMNS * height
        pen.text((left, top + 4), caption, "white", ImageFont.load_default(12))
        sheet.paste(picture, (left, top + _CAPTION))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        sheet.save(file, quality=90)
    except (OSError, ValueError) as error:
        raise InputError(f"sheet: {file} cannot be written ({error}). Name a .jpg or .png file.") from error


def _draw_tile(tile: Tile, classes: list[str], task: Task, keypoint_step: int) -> Image.Image:
    picture = painted_over(pictures.upright(tile.path), tile.ignored, tile.rows)
    picture = ImageOps.contain(picture.convert("RGB"), (_SIDE, _SIDE))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    named = set()
    for label, *values in tile.rows:
        red, green, blue = (int(255 * part) for part in colorsys.hsv_to_rgb(label * 0.382 % 1, 0.7, 1))
        colour = (red, green, blue)
        outline, keypoints = values, []
        if task == "pose" or len(values) == 4:
            (x, y, width, height), keypoints = values[:4], values[4:]
            left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            outline = [left, top, right, top, right, bottom, left, bottom]
        corners = [(x * picture.width, y * picture.height) for x, y in zip(outline[::2], outline[1::2], strict=False)]
        if corners:
            pen.line([*corners, corners[0]], colour, 2)
        for at in range(0, len(keypoints), keypoint_step):
            x, y, *visible = keypoints[at : at + keypoint_step]
            if x >= 0 and visible != [0]:
                pen.circle((x * picture.width, y * picture.height), 3, "white", "black")
        if len(tile.rows) <= _MAX_NAMED or label not in named:
            named.add(label)
            x, y = min(corners, key=lambda corner: corner[1], default=(2.0, 0.0))
            place, name = (max(x, 0), max(y - 13, 0)), classes[int(label)][:40]
            pen.rectangle(pen.textbbox(place, name, font), colour)
            pen.text(place, name, "black", font)
    return picture
