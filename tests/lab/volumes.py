"""Builders of storage objects, and a stand-in for a provisioner and the volume controller."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import urllib3

from extender.model.claim import BIND_COMPLETED, SELECTED_NODE
from extender.model.storage import MIGRATED_PLUGINS
from tests.lab.api import ApiError
from tests.lab.objects import ZONE, expression, manifest, present

DRIVER = "disks.example.com"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
_STORAGE = "storage.k8s.io/v1"


def storage_class(name, provisioner=DRIVER, *, zones=None, **fields):
    allowed = zones and [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}]
    fields = {"volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": allowed} | fields
    return manifest(_STORAGE, "StorageClass", name, provisioner=provisioner, **fields)


def claim(name, class_name="", *, size="1Gi", mode="ReadWriteOnce", selected=None, **spec):
    room = {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    spec = present(**room, storageClassName=class_name, **spec)
    annotations = selected and {SELECTED_NODE: selected}
    return manifest(
        "v1", "PersistentVolumeClaim", name, namespace="default", annotations=annotations, spec=spec
    )


def ephemeral(name, class_name, **of_claim):
    """For a pod's `volumes=`."""
    template = {"spec": claim(name, class_name, **of_claim)["spec"]}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def volume(
    name, class_name="", *, on=None, size="1Gi", mode="ReadWriteOnce", labels=None, kept_for=None, **spec
):
    """`on` is the label of the nodes that can use it, as a pair."""
    terms = on and [{"matchExpressions": [expression(on[0], "In", on[1])]}]
    spec = present(
        accessModes=[mode],
        capacity={"storage": size},
        storageClassName=class_name,
        csi={"driver": DRIVER, "volumeHandle": name},
        claimRef=kept_for and {"namespace": "default", "name": kept_for},
        nodeAffinity=terms and {"required": {"nodeSelectorTerms": terms}},
        **spec,
    )
    return manifest("v1", "PersistentVolume", name, labels=labels, spec=spec)


def bound(name, *, mode="ReadWriteOnce", **of_volume):
    """A claim and its volume."""
    own = claim(name, mode=mode, volumeName=name)
    own["metadata"]["annotations"] = {BIND_COMPLETED: "yes"}
    return [own, volume(name, mode=mode, kept_for=name, **of_volume)]


def in_tree(made):
    """The volume as an EBS disk from before CSI."""
    spec = {key: value for key, value in made["spec"].items() if key != "csi"}
    return made | {"spec": spec | {"awsElasticBlockStore": {"volumeID": f"vol-{made['metadata']['name']}"}}}


def csi_node(name, limit, driver=DRIVER, migrated=()):
    """`migrated`: in-tree plugins."""
    annotations = {MIGRATED_PLUGINS: ",".join(migrated)} if migrated else None
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return manifest(_STORAGE, "CSINode", name, annotations=annotations, spec={"drivers": drivers})


def counting_driver(name=DRIVER):
    return manifest(_STORAGE, "CSIDriver", name, spec={"storageCapacity": True})


def capacity(name, class_name, labels, **sizes):
    """`sizes`: capacity, maximumVolumeSize."""
    fields = {"storageClassName": class_name, "nodeTopology": labels and {"matchLabels": labels}}
    return manifest(_STORAGE, "CSIStorageCapacity", name, namespace="default", **fields, **sizes)


def attachment(volume_name, node):
    spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return manifest(_STORAGE, "VolumeAttachment", f"{volume_name}-{node}", spec=spec)


def selected_node(api, name):
    return api.get("PersistentVolumeClaim", name)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def provision(api, name, key, value, stored=None):
    """Bind the claim to a new volume that only nodes with this label can use."""
    stored = stored or api.get("PersistentVolumeClaim", name)
    uid = stored["metadata"]["uid"]
    made = volume(f"pvc-{uid}", stored["spec"]["storageClassName"], on=(key, value), kept_for=name)
    made["spec"]["claimRef"]["uid"] = uid
    api.create(made)
    complete(api, name, f"pvc-{uid}")


def complete(api, name, volume_name):
    binding = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume_name}}
    api.patch("PersistentVolumeClaim", name, binding)


@contextlib.contextmanager
def provisioning(api, key=ZONE):
    """Each claim for which a node is selected gets a volume in that node's domain."""
    seen, jobs = set(), []

    def serve(stored, node):
        with contextlib.suppress(ApiError):  # the claim or the node may be deleted meanwhile
            provision(
                api, stored["metadata"]["name"], key, api.get("Node", node)["metadata"]["labels"][key], stored
            )

    def follow(claims, pool):
        with contextlib.suppress(urllib3.exceptions.HTTPError, ValueError):  # when the watch is shut down
            for _, stored in claims:
                node = stored["metadata"].get("annotations", {}).get(SELECTED_NODE)
                if node and "volumeName" not in stored["spec"] and stored["metadata"]["uid"] not in seen:
                    seen.add(stored["metadata"]["uid"])
                    jobs.append(pool.submit(serve, stored, node))

    with ThreadPoolExecutor(4) as pool:
        with api.watch("PersistentVolumeClaim") as claims:
            thread = threading.Thread(target=follow, args=(claims, pool))
            thread.start()
            yield
        thread.join()
    for job in jobs:
        job.result()
