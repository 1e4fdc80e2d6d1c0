"""Made-up curves for the published methods' own spaces."""

import math
from dataclasses import dataclass

import numpy as np

from tests.simulated import Curves, run
from yolotune.domain.measurements import Epoch

BONUS = {"SGD": 0.02, "NAdam": 0.04, "giou": -0.06, "spp": 0.01, "mish": 0.03, "timm:vgg16": -0.2, "timm:vgg19": 0.05}


def merit(config):
    """Best where lr0 is 0.003 and imgsz is large, with mish, and with giou only beside spp."""
    rate = 0.1 * abs(math.log10(config.get("lr0", 0.003) / 0.003))
    bonus = sum(BONUS.get(value, 0) for value in config.values() if isinstance(value, str))
    together = 0.1 * (config.get("box_loss") == "giou" and config.get("neck") == "spp")
    return 0.4 - rate + bonus + together + config.get("imgsz", 0) / 6400


@dataclass
class Papers(Curves):
    """A proxy scores higher than any full training, so that a comparison between the two shows."""

    final: object = merit
    noise: float = 0.002

    def epoch(self, trial, number):
        if self.diverges(trial, number):
            return None
        luck = np.random.default_rng([trial.seed, int(1e6 * abs(merit(trial.config)))]).normal(0, self.noise)
        score = (self.final(trial.config) + luck) * number / (number + 3) + trial.is_proxy
        metrics = dict.fromkeys(["precision", "recall", "mAP50", "mAP50-95"], score)
        loss, seconds = 3 - score + 1 / number, trial.epoch_cost
        return Epoch(epoch=number, objective=score, metrics=metrics, train_loss=loss, val_loss=loss, seconds=seconds)


def settings_for(recipe, **settings):
    return {"recipe": recipe, "space": None, "task": "classify" if recipe == "compare-models" else "detect"} | settings


def method(recipe, world=None, workers=1, observe=None, **settings):
    return run(world or Papers(), workers, observe, **settings_for(recipe, **settings))


def planned(history):
    return {row.stage: (row.trials, row.stop) for row in history.plan.rows if row.stage not in ("baseline", "confirm")}
