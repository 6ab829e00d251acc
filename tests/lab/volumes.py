"""Stands in for a storage provisioner and the volume controller."""

from tests.lab.objects import expression

_ROOM = {"storage": "1Gi"}


def storage_class(name):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "example.com/disks",
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def claim(name, class_name=""):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": _ROOM},
        "storageClassName": class_name,
    }
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def selected_node(api, name):
    annotations = api.get("PersistentVolumeClaim", name)["metadata"].get("annotations", {})
    return annotations.get("volume.kubernetes.io/selected-node")


def provision(api, name, key, value):
    """Bind the claim to a new volume that only nodes with this label can use."""
    stored = api.get("PersistentVolumeClaim", name)
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": _ROOM,
        "storageClassName": stored["spec"]["storageClassName"],
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name, "uid": stored["metadata"]["uid"]},
        "nodeAffinity": {
            "required": {"nodeSelectorTerms": [{"matchExpressions": [expression(key, "In", value)]}]}
        },
    }
    api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
    bound = {
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": name},
    }
    api.patch("PersistentVolumeClaim", name, bound)
    api.patch("PersistentVolumeClaim", name, {"status": {"phase": "Bound"}}, subresource="status")
