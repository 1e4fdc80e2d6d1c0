"""Random flips, warps and colour changes, made on the device that trains. The settings mean what Ultralytics' do."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from typing import Any

import torch
from torch.nn.functional import affine_grid, grid_sample
from torchvision.transforms.v2 import functional as colours

_GREY = 114 / 255
_LEAST_PIXELS, _LEAST_SHARE = 1, 0.25  # what must be left of a box


@dataclass(frozen=True)
class Augmentation:
    degrees: float = 0
    translate: float = 0
    scale: float = 0
    shear: float = 0
    fliplr: float = 0
    flipud: float = 0
    hsv_h: float = 0
    hsv_s: float = 0
    hsv_v: float = 0

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Augmentation":
        return cls(**{field.name: float(settings[field.name]) for field in fields(cls)})

    def __bool__(self) -> bool:
        return any(astuple(self))

    def of_squares(self, pictures: torch.Tensor, random: torch.Generator | None = None) -> torch.Tensor:
        """What comes into view repeats the picture's edge."""
        if not self:
            return pictures
        moves = self._moves(len(pictures), 1.0, random)
        return _warp(self._recolour(pictures, random), moves, "border")

    def with_boxes(self, picture: torch.Tensor, boxes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """From boxes as shares: the picture, its boxes in pixels, and which of them are still to be seen."""
        height, width = picture.shape[1:]
        moves = self._moves(1, width / height, None)
        if self:
            picture = _warp(self._recolour(picture[None], None) - _GREY, moves, "zeros")[0] + _GREY
        corners = (boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(-1, 4, 2) * 2 - 1) @ moves[0, :2, :2].T + moves[0, :2, 2]
        whole = (torch.cat([corners.amin(1), corners.amax(1)], 1) + 1) / 2
        pixels = torch.tensor([width, height] * 2)
        whole, seen = whole * pixels, whole.clamp(0, 1) * pixels
        sides, whole_sides = seen[:, 2:] - seen[:, :2], whole[:, 2:] - whole[:, :2]
        return picture, seen, (sides.amin(1) >= _LEAST_PIXELS) & (sides.prod(1) >= _LEAST_SHARE * whole_sides.prod(1))

    def _moves(self, count: int, aspect: float, random: torch.Generator | None) -> torch.Tensor:
        """A 3 x 3 matrix for each picture, whose sides run from -1 to 1."""
        draws = torch.rand(8, count, generator=random)
        turn, zoom, shear_x, shear_y, shift_x, shift_y = draws[:6] * 2 - 1
        turn, zoom = (turn * self.degrees).deg2rad(), (1 + zoom * self.scale).clamp(min=0.05)
        shear_x, shear_y = ((each * self.shear).deg2rad().tan() for each in (shear_x, shear_y))
        one = torch.ones(count)
        flips = torch.where(torch.tensor([self.fliplr, self.flipud]) > draws[6:].T, -1.0, 1.0)
        rotation = torch.stack([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], 1).view(-1, 2, 2)
        shearing = torch.stack([one, shear_x, shear_y, one], 1).view(-1, 2, 2)
        sides = torch.tensor([aspect, 1.0])
        moves = torch.eye(3).repeat(count, 1, 1)
        moves[:, :2, :2] = shearing @ rotation * (zoom[:, None] * flips * sides)[:, None] / sides[:, None]
        moves[:, :2, 2] = 2 * self.translate * torch.stack([shift_x, shift_y], 1)
        return moves

    def _recolour(self, pictures: torch.Tensor, random: torch.Generator | None) -> torch.Tensor:
        if not (self.hsv_h or self.hsv_s or self.hsv_v):
            return pictures
        changed = []
        draws = (torch.rand(len(pictures), 3, generator=random) * 2 - 1).tolist()
        for picture, (hue, saturation, value) in zip(pictures, draws, strict=True):
            if self.hsv_h:
                picture = colours.adjust_hue(picture, (hue * self.hsv_h + 0.5) % 1 - 0.5)
            picture = colours.adjust_saturation(picture, 1 + saturation * self.hsv_s)
            changed.append(colours.adjust_brightness(picture, 1 + value * self.hsv_v))
        return torch.stack(changed)


def _warp(pictures: torch.Tensor, moves: torch.Tensor, padding: str) -> torch.Tensor:
    sources = torch.linalg.pinv(moves)[:, :2].to(pictures.device)  # a shear of 45 degrees can have no inverse
    grid = affine_grid(sources, list(pictures.shape), align_corners=False)
    return grid_sample(pictures, grid, padding_mode=padding, align_corners=False)
