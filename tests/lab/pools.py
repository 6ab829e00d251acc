"""Builders of what Karpenter and Cluster Autoscaler keep in a cluster."""

import yaml

from tests.lab.objects import expression, manifest, node, present

POOL, TYPE = "karpenter.sh/nodepool", "node.kubernetes.io/instance-type"
GROUP, ARCH = "eks.amazonaws.com/nodegroup", "kubernetes.io/arch"


def only(key, *values):
    return expression(key, "In", *values)


def node_pool(name, *requirements, labels=None, taints=None, status=None, **spec):
    """`spec`: limits, weight, replicas, disruption."""
    template = {
        "metadata": present(labels=labels),
        "spec": present(requirements=list(requirements), taints=taints),
    }
    return manifest("karpenter.sh/v1", "NodePool", name, spec={"template": template, **spec}, status=status)


def launched(name, pool="general", instance_type="m.xlarge", labels=None, *, zone="a", **options):
    """A node of Karpenter's. `options` are as for `node`."""
    return node(
        name, {POOL: pool, TYPE: instance_type, ARCH: "amd64", **(labels or {})}, zone=zone, **options
    )


def node_claim(made, *, registered=True, **spec):
    """For a `launched` node."""
    name, labels = made["metadata"]["name"], made["metadata"]["labels"]
    status = made["status"] | present(nodeName=name if registered else None)
    return manifest("karpenter.sh/v1", "NodeClaim", f"claim-{name}", labels=labels, spec=spec, status=status)


def group(name, size, *, least=0, most=5, health="Healthy", scale_up="NoActivity"):
    counts = {"registered": {"total": size, "ready": size}}
    sizes = {"cloudProviderTarget": size, "minSize": least, "maxSize": most}
    return {
        "name": name,
        "health": {"status": health, "nodeCounts": counts, **sizes},
        "scaleUp": {"status": scale_up},
    }


def autoscaler_status(*groups, text=None):
    whole = {"autoscalerStatus": "Running", "clusterWide": {"health": {"status": "Healthy"}}}
    data = {"status": yaml.safe_dump(whole | {"nodeGroups": list(groups)}) if text is None else text}
    return manifest("v1", "ConfigMap", "cluster-autoscaler-status", namespace="kube-system", data=data)


def autoscaler_event(component, subject, reason, message, *, at="2026-01-01T00:00:00Z"):
    about = {"kind": subject["kind"], **{k: v for k, v in subject["metadata"].items() if k in _IDENTITY}}
    fields = {"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at}
    name = f"{about['name']}.{reason.lower()}"
    return manifest("v1", "Event", name, namespace="default", source={"component": component}, **fields)


def definition(kind):
    """Of one of Karpenter's kinds, with any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": kind, "plural": (plural := f"{kind.lower()}s")},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.karpenter.sh", spec=spec
    )


_IDENTITY = ("name", "namespace", "uid")
