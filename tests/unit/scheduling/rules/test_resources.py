import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from extender.scheduling.placement import Placement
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


def test_of_thousands_of_resources_that_a_node_lacks_one_is_enough():
    wanted = {f"example.com/r{index}": "1" for index in range(2000)}
    main = {"name": "main", "resources": {"requests": {"cpu": "2", **wanted}}}
    cluster = cluster_of(
        node("bare", cpu=1), node("small", cpu=1, resources=wanted), node("rich", resources=wanted)
    )
    placement = Placement.of(record(pod("p", containers=[main])), cluster, Settings())
    assert placement.feasible() == ["rich"]
    assert [len(placement.shortfalls(each)) for each in cluster.nodes.values()] == [2, 1, 0]
