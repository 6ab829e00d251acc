"""Gated pods, flavors and a minimal definition of Kueue's ResourceFlavor."""

from tests.lab.objects import node, pod
from tests.lab.waiting import wait_for

GATE = "kube-extender.dev/flavor"
GROUP_LABEL, GROUP_SIZE = "kube-extender.dev/group", "kube-extender.dev/group-size"
GROUP = "kueue.x-k8s.io"


def gated(name, labels=None, *, other_gates=(), **spec):
    return pod(name, labels, gates=[*other_gates, GATE], **spec)


def member(name, size, group="train", labels=None, **spec):
    labels = {**(labels or {}), GROUP_LABEL: group}
    return gated(name, labels, annotations={GROUP_SIZE: str(size)}, **spec)


def members(group, size, count=None, **spec):
    return [member(f"{group}-{index}", size, group, **spec) for index in range(count or size)]


def pool_node(name, pool, labels=None, **fields):
    return node(name, {"pool": pool, **(labels or {})}, **fields)


def flavor(name, **fields):
    """For the configuration file: the nodes labelled `pool: name`."""
    return {"name": name, "nodeLabels": {"pool": name}, **fields}


def resource_flavor(name, version="v1beta2", **spec):
    metadata = {"name": name}
    return {"apiVersion": f"{GROUP}/{version}", "kind": "ResourceFlavor", "metadata": metadata, "spec": spec}


def install_resource_flavors(api, version="v1beta2"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    name = f"resourceflavors.{GROUP}"
    spec = {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"kind": "ResourceFlavor", "plural": "resourceflavors"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    kind = "CustomResourceDefinition"
    api.create(
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    )

    def established():
        conditions = api.get(kind, name)["status"].get("conditions") or []
        return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

    wait_for(established)


def choices(api):
    """Pod name to flavor, for the pods that have one."""
    found = (each["metadata"] for each in api.list("Pod"))
    return {each["name"]: each["annotations"][GATE] for each in found if GATE in each.get("annotations", {})}


def gates_of(api, name):
    return [gate["name"] for gate in api.get("Pod", name)["spec"].get("schedulingGates", [])]


def told(api, name, reason):
    """The messages of a pod's Events with this reason."""
    return [event["message"] for event in api.events(name) if event["reason"] == reason]
