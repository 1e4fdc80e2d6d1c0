"""Ray's real autoscaler, on the groups that it reads from the chart's RayCluster, with nodes from its fake provider."""

from contextlib import closing

import pytest
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FAKE_HEAD_NODE_TYPE
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

from tests.deploy.pods import Release
from tests.models import tiny_model
from tests.server.replica import until
from tests.server.test_cluster import TINY
from yolotune import InputError, JobError
from yolotune.data.synthetic import make_dataset

pytestmark = [pytest.mark.long, pytest.mark.timeout(1500)]


def with_fake_provider(cluster):
    config = _derive_autoscaling_config_from_ray_cr(cluster | {"metadata": {"name": "yolotune", "namespace": "lab"}})
    groups = config["available_node_types"]
    groups[FAKE_HEAD_NODE_TYPE] = groups.pop(config["head_node_type"])
    for group in groups.values():
        del group["resources"]["memory"]
        group["resources"]["object_store_memory"] = 10**8
    # As an external provider, because Ray's wheel lacks the defaults of the type fake_multinode.
    module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    config["provider"] |= {"type": "external", "module": module, "launch_multiple": True}
    config["provider"] |= {
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }
    return config | {"head_node_type": FAKE_HEAD_NODE_TYPE}


def test_a_job_brings_workers_up_from_zero_and_they_go_away_after_it(tmp_path):
    ray = {"idleSeconds": 30, "workerGroups": [{"name": "gpu", "cpus": 1, "max": 2}]}
    with closing(Release(tmp_path, ray=ray)) as release:
        home = release.objects["ConfigMap", "yolotune-ray-home"]["data"]
        home["autoscaling.yaml"] = yaml.safe_dump(with_fake_provider(release.cluster))
        environment = dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID)
        environment |= {"RAY_FAKE_CLUSTER": "1", "RAY_NODE_TYPE_NAME": FAKE_HEAD_NODE_TYPE}
        autoscaler = {"no-monitor": False, "autoscaling-config": "/home/yolotune/autoscaling.yaml"}
        release.start_store().wait_until_ready()
        for pod in (release.start_head(environment, **autoscaler), release.start_api()):
            pod.wait_until_ready()
        client = release.client()
        until(lambda: client.cluster().nodes == 1)
        data = make_dataset(tmp_path / "data", "detect", train=16, val=8, test=8, size=64)
        settings = {"data": data, "model": tiny_model(tmp_path, "detect"), "epochs": 1, "budget": 3, **TINY}

        with pytest.raises((InputError, JobError), match="no node has more than 1"):
            client.wait(client.submit(**settings, resources={"cpus": 2}).id)
        assert client.cluster().nodes == 1

        job = client.submit(**settings)
        until(lambda: client.cluster().gpus == 2)
        assert client.wait(job.id).trials
        until(lambda: client.cluster().nodes == 1)
