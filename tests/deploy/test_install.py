"""Install, upgrade and uninstall, on a real API server that enforces the restricted Pod Security level."""

import os
from types import SimpleNamespace

import pytest

from tests.deploy import kuberay
from tests.deploy.apiserver import running_kubernetes
from tests.deploy.tools import CHART, EXAMPLES, IMAGE, ROOT, by_name, run
from tests.server.replica import until

CRD = ROOT.parent / "shared/kubernetes/ray.io_rayclusters.v1.7.0.yaml"
pytestmark = pytest.mark.skipif(not CRD.exists(), reason="needs KubeRay's CRD")


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with running_kubernetes(folder) as http:
        definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        http.post(
            definitions, content=CRD.read_bytes(), headers={"Content-Type": "application/yaml"}
        ).raise_for_status()
        until(lambda: http.get("/apis/ray.io/v1/rayclusters").is_success)
        yield http, {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder), "PATH": os.environ["PATH"]}


@pytest.fixture(params=[None, *EXAMPLES], ids=lambda example: example.stem if example else "defaults")
def lab(request, kubernetes):
    http, environment = kubernetes
    name = request.param.stem if request.param else "defaults"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    http.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}}).raise_for_status()
    http.post(f"/api/v1/namespaces/{name}/serviceaccounts", json={"metadata": {"name": "default"}})

    def helm(*arguments):
        return run("helm", *arguments, f"--namespace={name}", env=environment)

    def path(kind):
        group = {"deployments": "apis/apps/v1", "rayclusters": "apis/ray.io/v1"}.get(kind, "api/v1")
        return f"/{group}/namespaces/{name}/{kind}"

    def ours(kind):
        return http.get(path(kind), params={"labelSelector": "app.kubernetes.io/part-of=yolotune"}).json()["items"]

    chart = ["yolotune", CHART, IMAGE, *([f"--values={request.param}"] if request.param else [])]
    return SimpleNamespace(http=http, helm=helm, path=path, ours=ours, chart=chart)


def pods_of(lab):
    """No controller runs, so we make the pods that they would."""
    pods = [deployment["spec"]["template"] for deployment in lab.ours("deployments")]
    for cluster in lab.ours("rayclusters"):
        pods.append(kuberay.head_pod(cluster))
        pods += [kuberay.worker_pod(cluster, group) for group in cluster["spec"]["workerGroupSpecs"]]
    return [*pods, *by_name(lab.helm("get", "hooks", "yolotune")).values()]


def admit(lab, spec):
    pod = {"metadata": {"name": "trial"}, "spec": spec}
    return lab.http.post(lab.path("pods"), params={"dryRun": "All", "fieldValidation": "Strict"}, json=pod)


def kept(lab):
    secrets = {each["metadata"]["name"]: each["data"] for each in lab.ours("secrets") if each["type"] == "Opaque"}
    claims = [
        (each["metadata"]["uid"], each["metadata"].get("deletionTimestamp"))
        for each in lab.ours("persistentvolumeclaims")
    ]
    return secrets, claims


def test_a_release_is_installed_upgraded_and_uninstalled_and_its_data_stays(lab):
    assert "YOLOTUNE_TOKEN" in lab.helm("install", *lab.chart)
    before = kept(lab)
    for pod in pods_of(lab):
        assert (answer := admit(lab, pod["spec"])).is_success, answer.text
    assert "violates PodSecurity" in admit(lab, pod["spec"] | {"securityContext": {}}).text

    for _ in lab.ours("rayclusters"):  # as the autoscaler does
        patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 2}]
        headers = {"Content-Type": "application/json-patch+json"}
        lab.http.patch(lab.path("rayclusters") + "/yolotune", json=patch, headers=headers).raise_for_status()
    lab.helm("upgrade", *lab.chart, "--set=image.tag=next", "--force-conflicts")
    images = {container["image"] for pod in pods_of(lab) for container in pod["spec"]["containers"]}
    assert {image for image in images if "seaweedfs" not in image} == {"registry.example.org/yolotune:next"}
    for cluster in lab.ours("rayclusters"):
        assert cluster["spec"]["upgradeStrategy"] == {"type": "Recreate"}
        assert cluster["spec"]["workerGroupSpecs"][0]["replicas"] == 2
    assert kept(lab) == before

    lab.helm("uninstall", "yolotune")
    assert not (lab.ours("deployments") or lab.ours("rayclusters") or lab.ours("services"))
    assert kept(lab) == before
    if before[1]:
        lab.helm("install", *lab.chart)
        assert kept(lab) == before
