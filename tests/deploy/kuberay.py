"""The pods that KubeRay 1.7 makes of a RayCluster, after its ray-operator/controllers/ray/common/pod.go."""

from copy import deepcopy

_SHELL = ["/bin/bash", "-c", "--"]


def head_pod(cluster, **parameters):
    spec, options = cluster["spec"], cluster["spec"]["autoscalerOptions"]
    added = {"head": True, "dashboard-host": "0.0.0.0", "no-monitor": True}
    pod = _pod(cluster, spec["headGroupSpec"], "headgroup", "127.0.0.1", added | parameters)
    ray = pod["spec"]["containers"][0]
    ray["env"].append({"name": "RAY_enable_autoscaler_v2", "value": str(options["version"] == "v2").lower()})
    logs = {"name": "ray-logs", "mountPath": "/tmp/ray"}
    ray["volumeMounts"].append(logs)
    pod["spec"]["volumes"].append({"name": "ray-logs", "emptyDir": {}})
    sidecar = {key: options[key] for key in ("image", "imagePullPolicy", "securityContext")}
    sidecar |= {"name": "autoscaler", "env": _token(cluster), "volumeMounts": [*options["volumeMounts"], logs]}
    pod["spec"]["containers"].append(sidecar | {"command": [*_SHELL, "ray kuberay-autoscaler"]})
    return pod


def worker_pod(cluster, group, **parameters):
    head = f"{cluster['metadata']['name']}-head-svc.lab.svc.cluster.local"
    pod = _pod(cluster, group, group["groupName"], head, {"address": f"{head}:6379"} | parameters)
    waiter = {key: pod["spec"]["containers"][0][key] for key in ("image", "securityContext", "env", "volumeMounts")}
    command = [*_SHELL, f"until ray health-check --address {head}:6379; do sleep 5; done"]
    pod["spec"]["initContainers"] = [waiter | {"name": "wait-gcs-ready", "command": command}]
    return pod


def _pod(cluster, group, group_name, head, parameters):
    """`parameters` go to `ray start`; False leaves one out."""
    pod = deepcopy(group["template"])
    pod["spec"]["restartPolicy"] = "Never"
    ray = pod["spec"]["containers"][0]
    added = {"block": True, "metrics-export-port": 8080, "dashboard-agent-listen-port": 52365}
    parameters = added | group["rayStartParams"] | parameters
    flags = [
        f"--{key}" + ("" if value is True else f"={value}") for key, value in parameters.items() if value is not False
    ]
    ray["command"] = [*_SHELL, f"ulimit -n 65536; ray start {' '.join(flags)}"]
    plain = {"RAY_ADDRESS": f"{head}:6379", "RAY_NODE_TYPE_NAME": group_name, "RAY_USAGE_STATS_KUBERAY_IN_USE": "1"}
    ray["env"] += [*_token(cluster), *({"name": name, "value": value} for name, value in plain.items())]
    probe = {"httpGet": {"path": "/api/healthz", "port": parameters["dashboard-agent-listen-port"]}}
    ray["livenessProbe"] = ray["readinessProbe"] = probe
    if all(mount["mountPath"] != "/dev/shm" for mount in ray["volumeMounts"]):
        ray["volumeMounts"].append({"name": "shared-mem", "mountPath": "/dev/shm"})
        pod["spec"]["volumes"].append({"name": "shared-mem", "emptyDir": {"medium": "Memory"}})
    return pod


def _token(cluster):
    options = cluster["spec"]["authOptions"]
    secret = {"secretKeyRef": {"name": options["secretName"], "key": "auth_token"}}
    return [{"name": "RAY_AUTH_MODE", "value": options["mode"]}, {"name": "RAY_AUTH_TOKEN", "valueFrom": secret}]
