from dataclasses import replace

import pytest

from yolotune.engine.packing import Load, Room, most_at_once, trials_per_gpu

GB = 10**9
SMALL_MODEL = Load(busy=0.2, cores=2.0, memory=3 * GB, gpu_memory=80 * GB, ram=4 * GB, spare_ram=100 * GB)


@pytest.mark.parametrize(
    ("changes", "cores", "expected"),
    [
        ({}, 16, 5),
        ({"busy": 0.9}, 16, 1),
        ({"busy": 0.0, "cores": 0.0}, 16, 8),
        ({}, 6, 3),
        ({}, 0.5, 1),
        ({"gpu_memory": 8 * GB}, 16, 2),
        ({"memory": 48 * GB}, 16, 1),
        ({"memory": 79 * GB}, 16, 1),
        ({"spare_ram": 6 * GB}, 16, 2),
    ],
)
def test_the_scarcest_resource_decides(changes, cores, expected):
    assert trials_per_gpu(replace(SMALL_MODEL, **changes), cores) == expected


def test_a_small_search_and_max_parallel_hold_packing_back():
    assert [most_at_once(*given) for given in [(8, None), (60, None), (60, 3)]] == [1, 10, 3]


def test_room_doubles_up_to_a_whole_gpu_or_the_quota():
    room, shares = Room(), [0.2]
    while room.widen(7, shares[-1], None, now=0):
        shares.append(room.share)
    assert shares == [0.2, 0.4, 0.8, 1]
    assert not Room().widen(7, 0.5, quota=0.5, now=0)
    assert not any(Room().widen(7, had, None, now=0) for had in (0, 2))  # on the CPU, and on several GPUs


def test_room_is_kept_while_it_is_needed_and_a_while_after():
    room = Room()
    room.widen(7, 0.25, None, now=0)
    shares = []
    for unfinished, now in [({7}, 1000), ({8}, 1100), ({8}, 2000)]:
        room.settle(unfinished, now)
        shares.append(room.share)
    assert shares == [0.5, 0.5, 0]
