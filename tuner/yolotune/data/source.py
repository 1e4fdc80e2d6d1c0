"""Turns what the user gave as `data` into files that can be read."""

import os
from pathlib import Path

from yolotune.data import named
from yolotune.data.cache import ensure_writable
from yolotune.data.progress import Progress
from yolotune.data.tree import Tree
from yolotune.data.unpack import Limits, is_archive, unpack
from yolotune.domain.errors import InputError, suggest


def open_source(source: str, cache: Path, limits: Limits, progress: Progress) -> Tree:
    """An archive is always fenced in: it came from elsewhere, so no path in it can mean a file of this machine."""
    path = Path(os.path.abspath(os.path.expanduser(source)))
    ensure_writable(cache)
    if closed := next((up for up in path.parents if os.path.isdir(up) and not os.access(up, os.X_OK)), None):
        raise InputError(f"data: {closed} cannot be entered. Give this user permission to read it.")
    if not source or not os.path.exists(path):
        known = named.bundled_descriptions()
        if not (description := known.get(source) or known.get(f"{source}.yaml")):
            nearby = (
                [*os.listdir(path.parent)] if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
            )
            hint = suggest(path.name, [*nearby, *(known if path.name == source else ())])
            hint = hint if hint.startswith("Did") else "Give a dataset's folder, YAML file or archive."
            raise InputError(f"data: {source} does not exist. {hint}")
        path = named.fetch(description, cache, progress)
    if not os.access(path, os.R_OK):
        raise InputError(f"data: {source} cannot be read. Give this user permission to read it.")

    if is_archive(path):
        folder = str(unpack(path, cache, limits=limits, progress=progress))
        return Tree(folder, fence=folder)
    if path.is_dir():
        return Tree(str(path.resolve()))
    home = path.parent.resolve()
    beside_pictures = path.suffix.lower() == ".json" and home.name.lower() == "annotations"
    return Tree(str(home.parent if beside_pictures else home), named=str(home / path.name))
