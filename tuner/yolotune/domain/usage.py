"""What a user types to repeat a job's exported trial, and to use its weights."""

import shlex
from pathlib import Path

from yolotune.domain.record import Record

SETTINGS = "best_hyperparameters.yaml"
WEIGHTS = "weights/best.pt"
REPEAT = "repeat"


class Usage(Record):
    """Commands for the job's folder. The defaults are those of a stock Ultralytics model."""

    train: str = f"yolo train cfg={SETTINGS}"
    use: str = f"yolo predict model={WEIGHTS} source=PICTURES"
    files: list[str] = []
    """What either needs beside the settings and the weights."""

    def within(self, out: Path) -> "Usage":
        """The same commands for any working folder."""

        def placed(word: str) -> str:
            key, equals, name = word.rpartition("=")
            is_file = name in (SETTINGS, WEIGHTS, *self.files)
            return key + equals + shlex.quote(str(out / name)) if is_file else word

        train, use = (" ".join(map(placed, command.split(" "))) for command in (self.train, self.use))
        return Usage(train=train, use=use, files=[str(out / name) for name in self.files])
