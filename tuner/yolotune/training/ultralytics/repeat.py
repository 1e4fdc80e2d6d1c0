"""Trains with Ultralytics, from a settings file that holds more than `yolo train` takes."""

import argparse
from pathlib import Path

import yaml
from ultralytics.nn.tasks import load_checkpoint, yaml_model_load
from ultralytics.utils.checks import check_model_file_from_stem

from yolotune.training.ultralytics.additions import Additions, in_front


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path)
    parser.add_argument("changes", nargs="*", metavar="key=value")
    given = parser.parse_args()
    settings = yaml.safe_load(given.settings.read_bytes())
    for change in given.changes:
        name, _, value = change.partition("=")
        settings[name] = yaml.safe_load(value)
    model = Path(check_model_file_from_stem(settings["model"]))
    architecture = load_checkpoint(model)[0].yaml if model.suffix.lower() == ".pt" else yaml_model_load(model)
    in_front(Additions, settings["task"], architecture["head"][-1][2])(overrides=settings).train()


if __name__ == "__main__":
    main()
