import pytest

from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.engine.hardware import Nodes, named_gpus, place

HEAD = Nodes(cpus=0, gpus=0)


@pytest.mark.parametrize(
    ("cluster", "job", "expected"),
    [
        ([Nodes(2, 0)], {}, (0, 1, 2)),
        ([Nodes(64, 0)], {}, (0, 8, 8)),
        ([Nodes(32, 4)], {}, (1, 8, 4)),
        ([Nodes(2, 4)], {}, (1, 0.5, 4)),
        ([Nodes(16, 2)], {"resources": {"gpus": 0.3}}, (0.3, 2, 6)),
        ([Nodes(16, 2)], {"resources": {"max_parallel": 1}}, (1, 8, 1)),
        ([Nodes(64, 1)], {}, (1, 16, 1)),
        ([Nodes(24, 3), Nodes(8, 1)], {"resources": {"gpus": 2}}, (2, 24, 1)),
        ([Nodes(64, 8, count=2)], {"resources": {"gpus": 4}}, (4, 32, 4)),
        ([Nodes(4, 2)], {"train": {"device": "cpu"}}, (0, 1, 4)),
        ([HEAD, Nodes(64, 0), Nodes(8, 2, count=3), Nodes(32, 1)], {}, (1, 4, 7)),
    ],
)
def test_every_gpu_is_used_and_the_cpu_where_there_is_none(cluster, job, expected):
    placement = place(Job(data="cells", **job), cluster)
    assert (placement.gpus, placement.cpus, placement.workers) == expected


@pytest.mark.parametrize(
    ("cluster", "resources", "message"),
    [
        ([Nodes(8, 0)], {"gpus": 0.5}, "no node has more than 0"),
        ([Nodes(8, 1, count=4)], {"gpus": 2}, "no node has more than 1"),
        ([Nodes(8, 0, count=4)], {"cpus": 9}, "no node has more than 8"),
        ([Nodes(8, 2)], {"gpus": 1.5}, "whole GPUs"),
        ([HEAD], {}, "No node"),
    ],
)
def test_a_trial_that_no_node_could_run_is_refused(cluster, resources, message):
    with pytest.raises(InputError, match=message):
        place(Job(data="cells", resources=resources), cluster)


@pytest.mark.parametrize(
    ("device", "gpus"), [(None, None), ("CPU", []), (1, [1]), ("0, 2", [0, 2]), ([1, 0], [1, 0]), ("cuda:1", [1])]
)
def test_device_is_read_as_ultralytics_reads_it(device, gpus):
    assert named_gpus(device) == gpus
