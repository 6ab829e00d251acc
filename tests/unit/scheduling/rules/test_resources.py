import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from tests.lab.objects import manifest, node, pod
from tests.lab.records import cluster_of, record

GPU = "example.com/gpu"
DEVICES = manifest("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": GPU})


def wanting(name, resource, **spec):
    return pod(name, containers=[{"resources": {"requests": {resource: "1"}}}], **spec)


@pytest.mark.parametrize(
    ("resource", "classes", "fits"),
    [
        (GPU, [], []),
        (GPU, [DEVICES], ["bare"]),
        ("deviceclass.resource.kubernetes.io/gpus", [], ["bare", "full"]),
    ],
)
def test_devices_may_serve_what_a_node_does_not_advertise(resource, classes, fits):
    nodes = [node("bare"), node("full", resources={GPU: "1"}), wanting("old", GPU, node="full")]
    found = judge(record(wanting("new", resource)), cluster_of(*nodes, *classes), Settings())
    assert (sorted(found.scores), found.unchecked) == (fits, ["extendedResources"] if fits else [])
