"""Returning a lab cluster to its first state, with no controller to help."""

from base64 import b64encode

from tests.lab.api import CLUSTER_SCOPED, CUSTOM, NAMESPACED, concurrently, path_of, unless_missing
from tests.lab.waiting import wait_for

_BUILT_IN_NAMES = ("system-", "kube-apiserver-", "extension-apiserver-", "apiserver-")
_BUILT_IN = {
    "Namespace": {"default", "kube-system", "kube-public", "kube-node-lease"},
    "Service": {"kubernetes"},
}
_NUMEROUS = {
    "Pod": "pods",
    "Node": "minions",
    "Event": "events",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "PersistentVolume": "persistentvolumes",
}
"""The kinds that a test makes thousands of, with their folders in etcd."""
_SKIP_DEFAULT_ROLES = {"labelSelector": "!kubernetes.io/bootstrapping"}


def wipe(plane):
    api = plane.api

    def is_emptied(kind):
        _delete_in_etcd(plane, f"/registry/{_NUMEROUS[kind]}/")  # each time, as a write may land late
        return not api.list(kind, resourceVersion=0)

    for kind in _NUMEROUS:
        wait_for(lambda kind=kind: is_emptied(kind), f"every {kind} to go")
    # Custom resources go with their definition.
    kinds = [kind for kind in [*NAMESPACED, *CLUSTER_SCOPED] if kind not in {*CUSTOM, *_NUMEROUS}]
    found = concurrently(lambda kind: unless_missing(api.list, kind, **_SKIP_DEFAULT_ROLES) or (), kinds)
    for of_one_kind in found:
        concurrently(lambda obj: _remove(api, obj), [obj for obj in of_one_kind if not _built_in(obj)])
    wait_for(lambda: not api.list("CustomResourceDefinition"))


def _delete_in_etcd(plane, prefix):
    """Far quicker than through the API. All go at one version, so a watch that breaks off may miss some."""
    after_prefix = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    first, end = (b64encode(key.encode()).decode() for key in (prefix, after_prefix))
    plane.etcd.post("/v3/kv/deleterange", {"key": first, "range_end": end})


def _built_in(obj):
    kind, name = obj["kind"], obj["metadata"]["name"]
    if kind == "FlowSchema":
        return not name.startswith("kube-extender")
    if kind in {"PriorityClass", "ConfigMap", "Lease"}:
        return name.startswith(_BUILT_IN_NAMES)
    return name in _BUILT_IN.get(kind, ())


def _remove(api, obj):
    kind, metadata = obj["kind"], obj["metadata"]
    name, namespace = metadata["name"], metadata.get("namespace")
    if metadata.get("finalizers") and kind != "CustomResourceDefinition":
        api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
    api.delete(kind, name, namespace, gracePeriodSeconds=0, propagationPolicy="Background")
    if kind == "Namespace":
        api.request("PUT", path_of(kind, name, subresource="finalize"), {"metadata": {"name": name}})
