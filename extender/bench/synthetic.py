"""A made-up cluster of any size.

Every app has a ReplicaSet and a Service, in one of 100 namespaces. The running pods are ten-replica apps: a
fifth have required and three tenths preferred anti-affinity by hostname. The probes are fifty-replica apps
that keep apart by `matchLabelKeys`. A `*_manifest` is what a client creates; `stored` turns one into what the
API server then stores.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any
from uuid import UUID

from extender.model.node import HOSTNAME
from extender.model.spec import PREFERRED, REQUIRED
from extender.util.codec import dumps, loads

Json = dict[str, Any]

NAMESPACES = 100
ZONE, REVISION = "topology.kubernetes.io/zone", "pod-template-hash"
APP_REPLICAS, PROBE_REPLICAS = 10, 50

_CREATED = "2025-01-01T00:00:00Z"
_STRIDE = 1_000_003
"""A prime larger than any cluster, so stepping by it fills the nodes evenly and scatters an app."""


def cluster_objects(nodes: int, pods: int) -> Iterator[Json]:
    yield from map(stored, namespace_manifests())
    for index in range(nodes):
        yield stored(node_manifest(index))
    for index in range(pods):
        pod = running_manifest(index, nodes)
        yield from map(stored, [pod] if index % APP_REPLICAS else [pod, *app_manifests(pod)])


def node_name(index: int) -> str:
    return f"node-{index:05d}"


def namespace_manifests() -> list[Json]:
    names = (f"team-{number}" for number in range(NAMESPACES))
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]


def app_manifests(pod: Json) -> list[Json]:
    """The ReplicaSet and the Service of the pod's app."""
    metadata = pod["metadata"]
    labels = {key: metadata["labels"][key] for key in ("app", REVISION)}
    template = {"metadata": {"labels": labels}, "spec": {"containers": pod["spec"]["containers"]}}
    return [
        {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"name": metadata["ownerReferences"][0]["name"], "namespace": metadata["namespace"]},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": labels["app"], "namespace": metadata["namespace"]},
            "spec": {"clusterIP": "None", "selector": {"app": labels["app"]}},
        },
    ]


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
    pod = _replica(app, number, replica)
    if number % 10 < 2:
        pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    elif number % 10 < 5:
        pod["spec"]["affinity"] = {"podAntiAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}}
    pod["spec"]["nodeName"] = node_name(index * _STRIDE % nodes)
    return pod


def probe_manifest(index: int) -> Json:
    number, replica = divmod(index, PROBE_REPLICAS)
    app = f"probe-{number}"
    pod = _replica(app, number, replica)
    term = {
        "labelSelector": {"matchLabels": {"app": app}},
        "matchLabelKeys": [REVISION],
        "topologyKey": HOSTNAME,
    }
    pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    return pod


def _replica(app: str, number: int, replica: int) -> Json:
    revision = _digest(app).hex()[:10]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-{revision}", "controller": True}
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
            "namespace": f"team-{number % NAMESPACES}",
            "labels": {"app": app, REVISION: revision},
            "ownerReferences": [owner | {"uid": str(UUID(bytes=_digest(f"{app}-{revision}"), version=4))}],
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
