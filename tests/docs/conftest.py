import json
import shutil
import tarfile

import pytest

from tests.docs.pages import ROOT
from yolotune.data.synthetic import make_dataset


@pytest.fixture(scope="session")
def readers_files(tmp_path_factory):
    """What the manual supposes that its reader has. `finished` holds the result files of a real job."""
    folder = tmp_path_factory.mktemp("reader")
    description = make_dataset(folder / "cells", "detect", train=16, val=8, test=8).read_text()
    make_dataset(folder / "flowers", "classify", train=18, val=9, test=9)
    (folder / "cells.yaml").write_text(f"path: cells\n{description}")
    shutil.copytree(folder / "cells", folder / "path/to")
    shutil.make_archive(
        str(folder / "export"), "zip", make_dataset(folder / "outlines", "segment", train=4, val=2).parent
    )
    make_dataset(folder / "scans", "classify", train=12, val=6)
    for number, picture in enumerate(sorted(folder.glob("scans/*/*/*"))):
        picture.rename(picture.with_name(f"patient{number}.jpg"))
    (folder / "cells/trials.csv").write_text("objective,lr0\n0.3,0.002\n")  # as an earlier job's --out
    (folder / "runs/detect/tune").mkdir(parents=True)
    record = {"fitness": 0.3, "hyperparameters": {"lr0": 0.003}}
    (folder / "runs/detect/tune/tune_results.ndjson").write_text(json.dumps(record))
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(frozen := tmp_path_factory.mktemp("frozen"), filter="data")
    job_id = json.loads((frozen / "answers.json").read_text())["ids"]["finished"]
    shutil.copytree(frozen / "store/jobs" / job_id / "artifacts", folder / "finished")
    shutil.copytree(frozen / "store/jobs" / job_id, folder / "finished/.yolotune/jobs" / job_id)
    (folder / "finished/.yolotune/job.json").write_text(json.dumps({"id": job_id}))
    shutil.copytree(folder / "finished/coco-predictions", folder / "coco-predictions")
    if (ROOT / "examples").exists():
        shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture
def desk(readers_files, tmp_path, monkeypatch):
    """The working folder, with a copy of them."""
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "desk"))
    return tmp_path / "desk"
