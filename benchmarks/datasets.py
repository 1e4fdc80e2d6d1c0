"""Times the dataset check against Ultralytics' own first scan, on generated pictures.

Each measurement runs in a new process, with the files in the page cache. Imports are not timed, except in the
second check, which is the whole `yolotune check` command.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def _timed_stock(data: Path) -> dict[str, float]:
    import yaml
    from ultralytics.data.dataset import YOLODataset

    description = yaml.safe_load(data.read_text())
    start, cpu = time.perf_counter(), time.process_time()
    for split in ("train", "val"):
        YOLODataset(img_path=str(data.parent / description[split]), data=description, augment=False)
    return {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu}


def _timed_ours(data: Path, cache: Path) -> dict:
    from yolotune.data import survey
    from yolotune.data.check import check

    spent = {"leakage_seconds": 0.0, "leakage_cpu_seconds": 0.0}

    def timed(function):
        def call(*arguments):
            start, cpu = time.perf_counter(), time.process_time()
            result = function(*arguments)
            spent["leakage_seconds"] += time.perf_counter() - start
            spent["leakage_cpu_seconds"] += time.process_time() - cpu
            return result

        return call

    survey.read_contents, survey.find_twins = timed(survey.read_contents), timed(survey.find_twins)
    start, cpu = time.perf_counter(), time.process_time()
    result = check(str(data), cache=cache)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu
    if result.errors:
        raise RuntimeError(str(result.errors[0]))
    return spent | {
        "seconds": seconds - spent["leakage_seconds"],
        "cpu_seconds": cpu_seconds - spent["leakage_cpu_seconds"],
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "false_leakage": [problem.message for problem in result.problems if problem.kind == "leakage"],
    }


def _in_new_process(function, *arguments) -> dict[str, float]:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _tenth(data: Path, folder: Path) -> Path:
    for path in data.parent.glob("*/*/*0.*"):
        (folder / path.parent.relative_to(data.parent)).mkdir(parents=True, exist_ok=True)
        (folder / path.relative_to(data.parent)).hardlink_to(path)
    (folder / data.name).write_bytes(data.read_bytes())
    return folder / data.name


def _save_again(data: Path, kind: str) -> None:
    from PIL import Image

    exif = Image.Exif()
    exif.update({0x010F: "maker", 0x0112: 1, 0x0131: "as long as a camera's preview " * 400})
    for path in list(data.parent.glob("images/*/*.jpg")):
        picture = Image.open(path).copy()
        path.unlink()
        if kind == "png":
            picture.save(path.with_suffix(".png"))
        else:
            picture.save(path, exif=exif)


def _write_coco(data: Path, size: int) -> Path:
    """For the same pictures, a file as heavy as COCO's own: 7 polygons of 27 corners, and about 4 kB, for each."""
    import numpy as np

    rng = np.random.default_rng(0)
    names = sorted(str(path.relative_to(data.parent)) for path in data.parent.glob("images/*/*"))
    images = [{"id": number, "file_name": name, "width": size, "height": size} for number, name in enumerate(names)]
    categories = [{"id": number, "name": f"class {number}"} for number in range(80)]
    with (file := data.with_name("instances.json")).open("w") as text:
        text.write(json.dumps({"images": images, "categories": categories})[:-1] + ', "annotations": [')
        for number in range(7 * len(images)):
            outline = (rng.random(54) * size).round(3).tolist()
            item = {"id": number, "image_id": number // 7, "category_id": int(rng.integers(80)), "iscrowd": 0}
            item |= {"segmentation": [outline], "bbox": outline[:4], "area": rng.random()}
            text.write("," * bool(number) + json.dumps(item))
        text.write("]}")
    return file


def measure(images: int, size: int, kind: str, coco: bool, scratch: Path) -> dict:
    from yolotune.data.synthetic import make_dataset

    (scratch / "ultralytics").mkdir()
    os.environ.update(
        YOLO_CONFIG_DIR=str(scratch / "ultralytics"),
        YOLO_OFFLINE="true",
        YOLO_VERBOSE="false",
        YOLOTUNE_CACHE=str(scratch / "cache"),
    )
    data = make_dataset(scratch / "all", "detect", train=images - images // 5, val=images // 5, size=size)
    if kind != "jpeg":
        _save_again(data, kind)
    tenth = _in_new_process(_timed_ours, _tenth(data, scratch / "tenth"), scratch / "cache")
    ours = _in_new_process(_timed_ours, data, scratch / "cache")
    start = time.perf_counter()
    command = [sys.executable, "-c", "from yolotune.cli.main import main; main()", "check", str(data)]
    subprocess.run(command, check=True, capture_output=True)
    second = time.perf_counter() - start
    stock = _in_new_process(_timed_stock, data)  # after ours, since it writes beside the data
    as_coco = _in_new_process(_timed_ours, _write_coco(data, size), scratch / "coco-cache") if coco else None
    return {
        "images": images,
        "size": size,
        "pictures": kind,
        "coco": as_coco,
        "speedup": {"ultralytics-scan": stock["seconds"] / ours["seconds"]},
        "leakage_growth": ours["leakage_cpu_seconds"] / tenth["leakage_cpu_seconds"],
        "second_check_seconds": second,
        "runs": {"ultralytics": stock, "yolotune": ours, "yolotune-tenth": tenth},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=64, help="the side of each picture, in pixels")
    parser.add_argument("--pictures", choices=["jpeg", "exif", "png"], default="jpeg")
    parser.add_argument("--coco", action="store_true", help="also measure the memory that a COCO file takes")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if arguments.images < 100:
        parser.error("--images must be at least 100")
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(arguments.images, arguments.size, arguments.pictures, arguments.coco, Path(scratch))

    stock, ours, _ = result["runs"].values()
    rows = {
        "Ultralytics' first scan": f"{stock['seconds']:.1f} s",
        "Our check, less leakage": f"{ours['seconds']:.1f} s ({result['speedup']['ultralytics-scan']:.1f}x as fast)",
        "Leakage, with decoding": f"{ours['leakage_seconds']:.1f} s ({result['leakage_growth']:.1f}x a tenth's)",
        "Peak memory": f"{ours['peak_megabytes']:.0f} MB",
        "Second check": f"{result['second_check_seconds']:.1f} s",
    }
    if result["coco"]:
        rows["Peak memory, as COCO"] = f"{result['coco']['peak_megabytes']:.0f} MB"
    print(f"{arguments.images:,} pictures of {arguments.size} px")
    for name, figure in rows.items():
        print(f"{name:<26}{figure}")
    if arguments.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
