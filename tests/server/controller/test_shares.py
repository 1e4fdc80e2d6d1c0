from collections import Counter, defaultdict

from hypothesis import given
from hypothesis import strategies as st

from tests.server.rows import job_record
from yolotune.domain.plan import Placement
from yolotune.domain.views import Rights
from yolotune_server.controller.shares import TURN_SECONDS, Claim, Room, admit, share


def claim(name, *, gpus=1.0, cpus=1.0, demand=100, seconds=0, most=None, **fields):
    """A job called `ada1` is ada's."""
    record = job_record(name, name.rstrip("0123456789"), job={"resources": {"max_parallel": most}}, **fields)
    return Claim(record, Placement(gpus=gpus, cpus=cpus, workers=1), demand, seconds)


def grants(gpus, *claims, **rights):
    return share(Counter([Room(gpus, 64)]), claims, defaultdict(Rights, rights))


def workers(gpus, *claims, **rights):
    return [grant.workers for grant in grants(gpus, *claims, **rights).values()]


def test_a_lone_job_gets_the_whole_cluster_up_to_its_own_limit():
    assert workers(8, claim("ada", demand=1)) == [8]
    assert workers(8, claim("ada", most=3)) == [3]


def test_users_get_equal_gpus_however_many_jobs_they_have():
    assert workers(8, claim("ada1"), claim("ada2"), claim("bob")) == [2, 2, 4]
    assert workers(8, claim("ada", gpus=0.25), claim("bob")) == [16, 4]


def test_what_one_job_cannot_use_goes_to_the_others():
    assert workers(8, claim("ada", demand=1), claim("bob")) == [1, 7]


def test_weights_divide_between_users_and_priorities_within_one():
    assert workers(8, claim("ada"), claim("bob"), ada=Rights(weight=3)) == [6, 2]
    assert workers(8, claim("ada1"), claim("ada2", priority=1), claim("bob")) == [0, 4, 4]


def test_a_limit_holds_on_an_idle_cluster_and_is_given_as_the_reason():
    given = grants(8, claim("ada1", priority=1), claim("ada2"), ada=Rights(max_gpus=2))
    assert given["ada1"].workers == 2 and "limit of 2 GPUs" in given["ada2"].waiting


def test_with_one_gpu_a_new_job_goes_first_and_then_they_take_turns():
    for huge in (claim("ada1", seconds=30), claim("bob", seconds=30)):
        assert workers(1, huge, claim("ada2", minute=1)) == [0, 1]
        assert workers(1, huge, claim("ada2", minute=1, seconds=TURN_SECONDS)) == [1, 0]


def test_a_worker_needs_one_node_to_fit_on():
    given = share(
        Counter({Room(0, 4): 2}), [claim("ada", gpus=0, cpus=6), claim("bob", gpus=0, cpus=3)], defaultdict(Rights)
    )
    assert "No node has" in given["ada"].waiting and given["bob"].workers == 2


@given(st.integers(0, 16), st.lists(st.sampled_from(["ada", "bob", "cy"]), min_size=1, max_size=8))
def test_every_gpu_is_given_once_and_users_differ_by_at_most_one(gpus, owners):
    given = grants(gpus, *(claim(f"{owner}{number}", minute=number) for number, owner in enumerate(owners)))
    by_user = [sum(grant.workers for name, grant in given.items() if name.startswith(user)) for user in set(owners)]
    assert sum(by_user) == gpus and max(by_user) - min(by_user) <= 1
    assert all(bool(grant.waiting) == (grant.workers == 0) for grant in given.values())


def test_one_users_queue_does_not_keep_another_from_a_driver():
    records = [job_record(f"ada{n}", minute=n, priority=n == 4) for n in range(5)] + [job_record("bob", "bob", 9)]
    assert admit(records, defaultdict(Rights), 3) == {"ada4", "ada0", "bob"}
