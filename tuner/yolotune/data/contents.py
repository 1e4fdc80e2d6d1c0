"""The slow pass over a dataset: reads and decodes every picture, unless that was done before."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yolotune.data import pictures
from yolotune.data.cache import key_of, write_whole
from yolotune.data.problems import Problems
from yolotune.data.progress import Progress
from yolotune.data.scan import Item
from yolotune.data.tree import Tree

_SIDE = pictures.THUMBNAIL
_RECORD = np.dtype([("stamp", "i8"), ("sha256", "V32"), ("thumbnail", "u1", (_SIDE, _SIDE)), ("dim", "?")])
_BATCH = 64
_LARGE = 320 * 320  # below this many pixels, threads spend longer waiting for the interpreter than decoding


def read_contents(
    tree: Tree, items: list[Item], cache: Path, problems: Problems, progress: Progress
) -> NDArray[np.uint8]:
    """Sets each item's SHA-256, and returns the thumbnails."""
    file = cache / "pictures" / f"{key_of(tree.base)}.npy"
    records = np.zeros(len(items), _RECORD)
    known = np.load(file, mmap_mode="r") if file.exists() else records[:0]
    position = {stamp: index for index, stamp in enumerate(known["stamp"].tolist()) if stamp}
    stamps = [hash((tree.watch(item.path), int(key_of(item.path), 16))) for item in items]
    reused = [index for index, stamp in enumerate(stamps) if stamp in position]
    records[reused] = known[[position[stamps[index]] for index in reused]]
    missing = [index for index, stamp in enumerate(stamps) if stamp not in position]

    def read(batch: list[int]) -> list[tuple[int, str]]:
        faults = []
        for index in batch:
            try:
                sha256, thumbnail, dim = pictures.read_content(items[index].path)
            except pictures.FAULTS as error:
                faults.append((index, pictures.explain(error)))
            else:
                records[index] = (stamps[index], sha256, np.frombuffer(thumbnail, np.uint8).reshape(_SIDE, _SIDE), dim)
        return faults

    if missing:
        large = sum(items[index].header.width * items[index].header.height for index in missing) > _LARGE * len(missing)
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8) if large else 1)
        try:
            batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
            for number, faults in enumerate(pool.map(read, batches), 1):
                progress("Reading pictures", min(number * _BATCH, len(missing)), len(missing))
                for index, message in faults:
                    problems.error("unreadable-picture", items[index].name, message)
        finally:
            pool.shutdown(cancel_futures=True)
        buffer = io.BytesIO()
        np.save(buffer, records)
        write_whole(file, buffer.getbuffer())

    for item, sha256, dim in zip(items, records["sha256"].tolist(), records["dim"].tolist(), strict=True):
        item.sha256 = sha256
        if dim:
            message = "this 16-bit picture uses at most 12 bits, so training sees it nearly black. Rescale it."
            problems.warn("dim-picture", item.name, message)
    return records["thumbnail"]
