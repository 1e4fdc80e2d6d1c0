"""The datasets that Ultralytics knows by name, such as coco8.yaml. Their download scripts are never run."""

import json
import urllib.request
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path

import yaml
from platformdirs import user_config_path

from yolotune.data.cache import build_once
from yolotune.data.progress import Progress
from yolotune.data.unpack import unpack
from yolotune.domain.errors import InputError


def bundled_descriptions() -> dict[str, Path]:
    """Found without importing Ultralytics, which would import torch."""
    package = find_spec("ultralytics")
    files = Path(package.origin).parent.glob("cfg/datasets/*.yaml") if package and package.origin else ()
    return {file.name: file for file in files}


def ultralytics_datasets_folder() -> Path | None:
    """Where the user's own Ultralytics looks for a relative `path:`."""
    try:
        return Path(json.loads((user_config_path("Ultralytics") / "settings.json").read_bytes())["datasets_dir"])
    except (OSError, ValueError, KeyError):
        return None


def fetch(description: Path, cache: Path, progress: Progress) -> Path:
    """A YAML file from which the named dataset's pictures can be found, after downloading them if need be."""
    settings = yaml.safe_load(description.read_bytes())
    home, url = settings.get("path", description.stem), str(settings.get("download", ""))
    if (datasets := ultralytics_datasets_folder()) and (datasets / home).is_dir():
        return description
    if not (url.startswith(("https://", "http://")) and url.endswith(".zip")):
        raise InputError(
            f"data: Ultralytics fetches {description.name} with a script, and dataset scripts are never run. "
            f"Let Ultralytics fetch it once (yolo train data={description.name} epochs=1), then try again."
        )

    def download(folder: Path) -> None:
        archive = folder / "download.zip"
        try:
            with urllib.request.urlopen(url, timeout=60) as response, archive.open("wb") as file:
                total = int(response.headers.get("Content-Length", 0))
                while chunk := response.read(1 << 20):
                    file.write(chunk)
                    progress("Downloading", file.tell(), max(total, file.tell()))
        except (OSError, HTTPException) as error:
            raise InputError(
                f"data: {description.name} could not be downloaded from {url} ({error}). "
                "Download it on another machine, and give the archive or its folder."
            ) from error
        unpacked = unpack(archive, cache, progress=progress)
        archive.unlink()
        settings["path"] = str(unpacked / home if (unpacked / home).is_dir() else unpacked)
        del settings["download"]
        (folder / description.name).write_text(yaml.safe_dump(settings, sort_keys=False))

    return build_once(cache / "named" / description.stem, download) / description.name
