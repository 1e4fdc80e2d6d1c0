"""What the chart renders, and what it refuses."""

import json
import re
import tomllib

import pytest
import yaml

from tests.deploy.tools import CHART, ROOT, render


@pytest.fixture(scope="module")
def defaults():
    return render()


def environment(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def containers(objects):
    """The API's, the head's and the first group's."""
    ray = objects["RayCluster", "yolotune"]["spec"]
    owners = objects["Deployment", "yolotune"]["spec"], ray["headGroupSpec"], ray["workerGroupSpecs"][0]
    return [owner["template"]["spec"]["containers"][0] for owner in owners]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ingres": {}}, "ingres"),
        ({"ray": {"workerGroups": [{"name": "a", "gpu": 2}]}}, "'gpu' not allowed"),
        ({"ray": {"workerGroups": [{"name": "a"}, {"name": "a"}]}}, "two are named a"),
        ({"ray": {"workerGroups": [{"name": "a", "min": 9}]}}, "min 9 above max 4"),
        ({"ray": {"address": "http://head:8265"}}, "ray.existingSecret"),
        ({"store": {"address": "/data"}}, "/store/address"),
        ({"store": {"endpoint": "https://s3.example.org"}}, "but no bucket"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
    ],
)
def test_wrong_values_are_refused_by_name(values, message):
    with pytest.raises(RuntimeError, match=message):
        render(**values)


def test_the_image_must_be_named():
    with pytest.raises(RuntimeError, match="make image"):
        render("--set=image.repository=")


def test_the_versions_are_those_of_the_image():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nray=={chart['annotations']['rayVersion']}\n" in (ROOT / "deploy/requirements.txt").read_text()


def test_a_group_takes_what_it_does_not_set_from_the_defaults():
    mig = {"name": "mig", "gpuResource": "nvidia.com/mig-1g.10gb", "nodeSelector": {"pool": "a100"}, "min": 1}
    mig |= {"runtimeClassName": "nvidia", "priorityClassName": "low"}
    objects = render(ray={"workerGroups": [{"name": "cpu", "gpus": 0, "tolerations": [], "max": 9}, mig]})
    cpu, gpu = objects["RayCluster", "yolotune"]["spec"]["workerGroupSpecs"]
    assert cpu["template"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "24Gi"}
    assert "tolerations" not in cpu["template"]["spec"] and (cpu["replicas"], gpu["replicas"]) == (0, 1)
    pod = gpu["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"][mig["gpuResource"]] == 1
    assert gpu["rayStartParams"]["num-gpus"] == "1" and pod["tolerations"]
    assert all(pod[key] == mig[key] for key in ("nodeSelector", "runtimeClassName", "priorityClassName"))
    reach = json.loads(environment(containers(objects)[1])["YOLOTUNE_NODE_GROUPS"])
    assert reach == [{"cpus": 6, "gpus": 0, "count": 9}, {"cpus": 6, "gpus": 1, "count": 4}]


def test_ray_neither_reports_usage_nor_asks_where_it_runs(defaults):
    _, head, worker = containers(defaults)
    assert environment(head)["RAY_USAGE_STATS_ENABLED"] == environment(worker)["RAY_USAGE_STATS_ENABLED"] == "0"
    assert {"name": "home", "mountPath": environment(head)["HOME"], "readOnly": True} in head["volumeMounts"]
    assert "ray_bootstrap_config.yaml" in defaults["ConfigMap", "yolotune-ray-home"]["data"]


def test_only_the_api_has_the_administrators_token(defaults):
    assert ["YOLOTUNE_TOKEN" in environment(each) for each in containers(defaults)] == [True, False, False]


def test_only_our_pods_reach_ray_and_the_store(defaults):
    ray = defaults["RayCluster", "yolotune"]["spec"]
    api, store = (defaults["Deployment", name]["spec"] for name in ("yolotune", "yolotune-store"))
    for name, guarded in (("ray", [ray["headGroupSpec"], *ray["workerGroupSpecs"]]), ("store", [store])):
        policy = defaults["NetworkPolicy", f"yolotune-{name}"]["spec"]
        ((peer,),) = (rule["from"] for rule in policy["ingress"])
        assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/instance"] == "yolotune"
        for selector, owners in ((policy, guarded), (peer, [api, ray["headGroupSpec"], *ray["workerGroupSpecs"]])):
            wanted = selector["podSelector"]["matchLabels"].items()
            assert all(wanted <= owner["template"]["metadata"]["labels"].items() for owner in owners)


def test_workload_identity_is_not_overridden_by_keys():
    objects = render(f"--values={ROOT / 'deploy/values/cloud.yaml'}")
    assert not re.search("AWS_ACCESS_KEY_ID|AWS_ENDPOINT_URL|seaweedfs", json.dumps(list(objects.values())))
    assert all(objects["ServiceAccount", name]["metadata"]["annotations"] for name in ("yolotune", "yolotune-head"))


def test_maintenance_leaves_only_the_store_running():
    objects = render(maintenance=True)
    assert [objects["Deployment", name]["spec"]["replicas"] for name in ("yolotune", "yolotune-store")] == [0, 1]
    assert objects["RayCluster", "yolotune"]["spec"]["suspend"] is True
