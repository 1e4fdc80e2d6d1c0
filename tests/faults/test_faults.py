"""Jobs under seeded faults.

With FAULT_LOG naming a file, each round that passes is noted there, and is skipped by a later run.
"""

import json
import os
from pathlib import Path

import pytest

from tests.faults import faults
from tests.faults.lab import open_lab
from tests.faults.schedules import faults_of, run_round

ROUNDS, AT_ONCE = 25, 4


def test_a_job_outlasts_a_few_of_the_faults(tmp_path):
    chosen = [faults.s3_does_not_answer, faults.hang_trial, faults.truncate_checkpoints, faults.kill_driver]
    with open_lab(tmp_path, small_disk=False) as lab:
        (summary,) = run_round(lab, {1000: chosen})
    assert len(summary["landed"]) >= 3


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), small_disk=True) as lab:
        yield lab


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("number", range(ROUNDS), ids="round{:02}".format)
def test_jobs_outlast_any_faults(number, request, tmp_path):
    log = Path(os.environ.get("FAULT_LOG", tmp_path / "log"))
    seeds = range(number * AT_ONCE, (number + 1) * AT_ONCE)
    if log.exists() and seeds[-1] in {json.loads(line)["seed"] for line in log.read_text().splitlines()}:
        pytest.skip("it has passed before")
    summaries = run_round(request.getfixturevalue("lab"), {seed: faults_of(seed) for seed in seeds})
    assert any(summary["landed"] for summary in summaries)
    with log.open("a") as file:
        file.writelines(f"{json.dumps(summary)}\n" for summary in summaries)
