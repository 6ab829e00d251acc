"""A made-up cluster of any size.

The running pods are ten-replica apps: a fifth have required and three tenths preferred anti-affinity
by hostname. The probes are fifty-replica apps that keep apart by `matchLabelKeys`. A `*_manifest` is
what a client creates; `stored` turns one into what the API server then holds.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any
from uuid import UUID

from extender.model.spec import PREFERRED, REQUIRED
from extender.util.codec import dumps, loads

Json = dict[str, Any]

NAMESPACE = "bench"
HOSTNAME, ZONE, REVISION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "pod-template-hash"
APP_REPLICAS, PROBE_REPLICAS = 10, 50

_CREATED = "2025-01-01T00:00:00Z"
_STRIDE = 1_000_003
"""A prime larger than any cluster, so stepping by it fills the nodes evenly and scatters an app."""


def cluster_objects(nodes: int, pods: int) -> Iterator[Json]:
    yield stored(namespace_manifest())
    for index in range(nodes):
        yield stored(node_manifest(index))
    for index in range(pods):
        yield stored(running_manifest(index, nodes))


def node_name(index: int) -> str:
    return f"node-{index:05d}"


def namespace_manifest() -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}


def node_manifest(index: int) -> Json:
    name, room = node_name(index), {"cpu": "32", "memory": "128Gi", "pods": "110"}
    labels = {HOSTNAME: name, ZONE: f"zone-{index % 3}", "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {},
        "status": {"capacity": room, "allocatable": dict(room)},
    }


def running_manifest(index: int, nodes: int) -> Json:
    number, replica = divmod(index, APP_REPLICAS)
    app = f"app-{number}"
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME}
    pod = _replica(app, replica)
    if number % 10 < 2:
        pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    elif number % 10 < 5:
        pod["spec"]["affinity"] = {"podAntiAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}}
    pod["spec"]["nodeName"] = node_name(index * _STRIDE % nodes)
    return pod


def probe_manifest(index: int) -> Json:
    number, replica = divmod(index, PROBE_REPLICAS)
    app = f"probe-{number}"
    pod = _replica(app, replica)
    term = {
        "labelSelector": {"matchLabels": {"app": app}},
        "matchLabelKeys": [REVISION],
        "topologyKey": HOSTNAME,
    }
    pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    return pod


def _replica(app: str, replica: int) -> Json:
    revision = _digest(app).hex()[:10]
    container = {
        "name": "main",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{app}-{revision}-{replica}",
            "namespace": NAMESPACE,
            "labels": {"app": app, REVISION: revision},
        },
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }


def stored(manifest: Json, version: int = 1) -> Json:
    """A copy with what the API server adds: identity, defaults, merged label keys and a status."""
    document: Json = loads(dumps(manifest))
    metadata = document["metadata"]
    written = {key: value for key, value in manifest.items() if key not in ("apiVersion", "kind")}
    metadata |= {
        "uid": str(UUID(bytes=_digest(metadata["name"]), version=4)),
        "resourceVersion": str(version),
        "creationTimestamp": _CREATED,
        "managedFields": [
            {
                "manager": "kube-controller-manager",
                "operation": "Update",
                "apiVersion": "v1",
                "time": _CREATED,
                "fieldsType": "FieldsV1",
                "fieldsV1": _field_set(written),
            }
        ],
    }
    if document["kind"] == "Pod":
        _add_defaults(document["spec"])
        _merge_label_keys(document["spec"], metadata["labels"])
        document["status"] = _status(document["spec"])
    return document


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()


def _field_set(value: object) -> Json:
    if isinstance(value, list):
        return {f'k:{{"name":"{item["name"]}"}}': _field_set(item) for item in value if "name" in item}
    return {f"f:{key}": _field_set(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _add_defaults(spec: Json) -> None:
    for container in spec["containers"]:
        container["terminationMessagePath"] = "/dev/termination-log"
        container["terminationMessagePolicy"] = "File"
        container["imagePullPolicy"] = "IfNotPresent"
    spec.setdefault("priority", 0)
    spec |= {
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "securityContext": {},
        "schedulerName": "default-scheduler",
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
        "tolerations": [
            {
                "key": f"node.kubernetes.io/{trouble}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            }
            for trouble in ("not-ready", "unreachable")
        ],
    }


def _merge_label_keys(spec: Json, labels: dict[str, str]) -> None:
    for side in spec.get("affinity", {}).values():
        for term in (*side.get(REQUIRED, ()), *(item["podAffinityTerm"] for item in side.get(PREFERRED, ()))):
            for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
                for key in term.get(field, ()):
                    merged = {"key": key, "operator": operator, "values": [labels[key]]}
                    term["labelSelector"].setdefault("matchExpressions", []).append(merged)


def _status(spec: Json) -> Json:
    if "nodeName" not in spec:
        return {"phase": "Pending", "qosClass": "Burstable"}
    return {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": _CREATED,
        "conditions": [
            {"type": name, "status": "True", "lastProbeTime": None, "lastTransitionTime": _CREATED}
            for name in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "state": {"running": {"startedAt": _CREATED}},
                "ready": True,
                "restartCount": 0,
                "allocatedResources": container["resources"]["requests"],
                "resources": container["resources"],
            }
            for container in spec["containers"]
        ],
    }
