from collections import Counter

import pytest

from tests.server.rows import driver_status, job_record
from yolotune.domain.launch import Control
from yolotune.domain.plan import Nodes
from yolotune.domain.views import Rights
from yolotune_server.controller.schedule import Order, schedule
from yolotune_server.controller.shares import Room
from yolotune_server.records.bulletin import Bulletin
from yolotune_server.records.tables import Tables, User

RUNNING = {"has_driver": True, "attempt": 1}
FOUR_GPUS = Counter([Room(4, 8)])


def orders(*records, status=None, nodes=FOUR_GPUS, max_drivers=16, error=None):
    users = {name: User(name=name, rights=Rights(max_gpu_hours=1)) for name in ("ada", "bob")}
    tables = Tables(users=users, jobs={record.id: record for record in records})
    statuses = {record.id: status for record in records if record.has_driver}
    given = schedule(tables, statuses, nodes, Bulletin(), max_drivers, error)
    return [given[record.id] for record in records]


def test_a_new_driver_gets_no_workers_until_it_says_what_one_needs():
    restarted = job_record("a", has_driver=True, attempt=2)
    assert orders(restarted, status=driver_status(attempt=1)) == [Order(Control(workers=0))]
    assert orders(restarted, status=driver_status(attempt=2)) == [Order(Control(workers=4))]


def test_an_autoscaling_cluster_is_shared_before_it_has_any_node():
    status = driver_status(demand=8, reach=[Nodes(cpus=0, gpus=0), Nodes(cpus=8, gpus=2, count=4)])
    given = orders(job_record("a", **RUNNING), job_record("b", "bob", **RUNNING), status=status, nodes=Counter())
    assert [order.control.workers for order in given] == [4, 4]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"dataset": None}, "being copied"), ({"gpu_seconds": 3600, **RUNNING}, "quota"), ({}, "1 jobs at once")],
)
def test_a_job_that_may_not_run_says_why(fields, reason):
    _, order = orders(job_record("b", "bob"), job_record("a", minute=1, **fields), max_drivers=1)
    assert order.control.stop and reason in order.waiting


def test_while_ray_is_away_running_jobs_keep_their_shares_and_can_be_paused():
    records = [job_record("a", **RUNNING), job_record("b"), job_record("c", wish="pause", **RUNNING)]
    running, queued, pausing = orders(*records, error="Ray is away.")
    assert (running, queued) == (Order(None), Order(None, "Ray is away.")) and pausing.control.stop
