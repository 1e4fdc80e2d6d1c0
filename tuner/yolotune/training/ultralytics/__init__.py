"""The Ultralytics model family. `family` is its entrance.

Ultralytics reads these settings when it is first imported, so they are made here. This package is only imported in
processes that yolotune starts, never in the user's own.
"""

import os

from yolotune.settings import Settings

os.environ.update(
    YOLO_OFFLINE="true",  # no connectivity check, analytics or crash reports; named weights still download
    YOLO_AUTOINSTALL="false",
    YOLO_VERBOSE="false",
    YOLO_CONFIG_DIR=str(Settings().cache.absolute() / "ultralytics"),
)
