"""Training and scoring a classifier, whole or as a head on a frozen backbone."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from yolotune.domain.record import Split
from yolotune.training.matches import Array, Matches
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.features import shared_features
from yolotune.training.native.learner import Learner, Predictions, Settings
from yolotune.training.native.networks import Description
from yolotune.training.native.pictures import Pictures


def describe_classifier(settings: Settings, pictures: Pictures) -> Description:
    """All but the backbone."""
    head = {name: settings[name] for name in ("imgsz", "head_units", "dropout")}
    return head | {"names": pictures.dataset.classes, "fit": "pad" if settings["pad"] else "stretch"}


class Classifier(Learner):
    def batches(self, indices: list[list[int]], augmentation: Augmentation, epoch: int) -> Iterator[tuple[Any, Any]]:
        fitted = self.fitted("train")
        for batch in indices:
            yield augmentation.of_squares(torch.stack(fitted.take(batch, self.device))), self._train_targets[batch]

    def loss(self, inputs: Any, targets: Any) -> torch.Tensor:
        return cross_entropy(self.trained(inputs), targets)

    @torch.no_grad()
    def predict(self, split: Split) -> Predictions:
        self.trained.eval()
        logits, targets = self._logits(split).cpu(), self._targets(split)
        chances, ranked = logits.softmax(1).topk(min(5, logits.shape[1]))
        matches = Matches.of_classifier(targets.numpy(), ranked.numpy(), logits.shape[1])
        return Predictions(matches, float(cross_entropy(logits, targets)), chances[:, 0].numpy())

    def _logits(self, split: Split) -> torch.Tensor:
        fitted = self.fitted(split)
        return torch.cat([self.network(torch.stack(fitted.take(batch, self.device))) for batch in fitted.in_order()])

    def _targets(self, split: Split) -> torch.Tensor:
        return torch.from_numpy(np.concatenate([each.classes for each in self.pictures.labels(split)]))

    @cached_property
    def _train_targets(self) -> torch.Tensor:
        return self._targets("train").to(self.device)


class Head(Classifier):
    """Epoch n trains on view n mod `views` of every picture. With no views, each epoch draws and computes its own."""

    def __init__(
        self, network: Any, description: Description, pictures: Pictures, device: torch.device, views: int, origin: str
    ) -> None:
        """`origin` changes whenever the backbone's weights do."""
        super().__init__(network, description, pictures, device)
        self.trained, self._frozen = network.head, network[:-1].eval()
        self._views, self._origin = views, origin

    def batches(self, indices: list[list[int]], augmentation: Augmentation, epoch: int) -> Iterator[tuple[Any, Any]]:
        if not self._views:
            for pictures, targets in super().batches(indices, augmentation, epoch):
                yield self._pooled(pictures), targets
            return
        features = self._features("train", augmentation, epoch % self._views if augmentation else 0)
        for batch in indices:
            yield torch.from_numpy(features[batch]).to(self.device), self._train_targets[batch]

    def _logits(self, split: Split) -> torch.Tensor:
        logits: torch.Tensor = self.trained(torch.tensor(self._features(split, Augmentation(), 0), device=self.device))
        return logits

    @torch.no_grad()
    def _pooled(self, pictures: torch.Tensor) -> torch.Tensor:
        pooled: torch.Tensor = self._frozen(pictures)
        return pooled

    def _features(self, split: Split, augmentation: Augmentation, view: int) -> Array:
        def compute() -> Array:
            fitted, random = self.fitted(split), torch.Generator().manual_seed(view)
            batches = (torch.stack(fitted.take(batch, self.device)) for batch in fitted.in_order())
            return torch.cat([self._pooled(augmentation.of_squares(each, random)).cpu() for each in batches]).numpy()

        shown = self.pictures.dataset.digest, split, self.description["imgsz"], self.description["fit"]
        return shared_features(repr((self._origin, self.device.type, shown, augmentation, view)), compute)
