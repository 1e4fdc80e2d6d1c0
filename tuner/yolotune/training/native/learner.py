"""What the training loop asks of a network and its data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from yolotune.domain.record import Split
from yolotune.training.matches import Array, Matches
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.networks import Description
from yolotune.training.native.pictures import Fitted, Pictures

Settings = Mapping[str, Any]
"""A trial's, with `imgsz`. They have been checked against the family's profile."""


@dataclass(frozen=True)
class Predictions:
    matches: Matches
    loss: float
    scores: Array
    boxes: Array | None = None
    """In the order of the matches, as are the scores: left, top, right and bottom, as shares of the picture."""


class Learner(ABC):
    largest_gradient: float | None = None

    def __init__(self, network: Any, description: Description, pictures: Pictures, device: torch.device) -> None:
        self.network, self.description, self.pictures, self.device = network.to(device), description, pictures, device
        self.trained: torch.nn.Module = self.network
        """The part that changes, and so all that a checkpoint holds."""
        self.held: list[torch.nn.Module] = []

    def hold(self, *modules: torch.nn.Module) -> None:
        """Keeps their weights, and their batch statistics, as they are."""
        self.held += [module.requires_grad_(False) for module in modules]

    def set_training(self) -> None:
        self.trained.train()
        for module in self.held:
            module.eval()

    def fitted(self, split: Split) -> Fitted:
        return self.pictures.fitted(split, self.description["imgsz"], self.description["fit"])

    @abstractmethod
    def batches(self, indices: list[list[int]], augmentation: Augmentation, epoch: int) -> Iterator[tuple[Any, Any]]:
        """The inputs and the targets for each list of training pictures."""

    @abstractmethod
    def loss(self, inputs: Any, targets: Any) -> torch.Tensor: ...

    @abstractmethod
    def predict(self, split: Split) -> Predictions:
        """In full precision, on pictures that are not augmented."""
