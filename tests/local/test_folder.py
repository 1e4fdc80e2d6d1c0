import shutil

import pytest

from tests.simulated import opening
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.local import folder
from yolotune.local.folder import claimed, job_folder, read_history


def start(out):
    with claimed(out) as (stored, _):
        stored.journal().append(opening(), 0)


def test_a_folder_can_be_moved_with_its_job(tmp_path):
    start(tmp_path / "out")
    assert read_history((tmp_path / "out").rename(tmp_path / "moved")).job.data == "cells"


def test_a_job_whose_store_has_gone_is_not_started_again(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_STORE", str(tmp_path / "mount"))
    start(tmp_path / "out")
    shutil.rmtree(tmp_path / "mount")
    with pytest.raises(InputError, match="is not there now"), claimed(tmp_path / "out"):
        pass


def test_files_that_are_not_ours_are_not_overwritten(tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/best.pt").touch()
    with pytest.raises(InputError, match=r"already holds weights/best\.pt"), claimed(tmp_path):
        pass


def test_two_runs_cannot_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_LOCK_PATIENCE", 0.2)
    with claimed(tmp_path), pytest.raises(InputError, match="already running"), claimed(tmp_path):
        pass


def test_more_budget_for_no_folder_does_not_start_a_new_job():
    with pytest.raises(InputError, match="Give the job's --out"):
        job_folder(Job(data="cells"), None, extend=True)
