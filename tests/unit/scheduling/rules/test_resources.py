from extender.config import Settings
from extender.scheduling.placement import Placement
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, record


def test_of_thousands_of_resources_that_a_node_lacks_one_is_enough():
    wanted = {f"example.com/r{index}": "1" for index in range(2000)}
    main = {"name": "main", "resources": {"requests": {"cpu": "2", **wanted}}}
    cluster = cluster_of(
        node("bare", cpu=1), node("small", cpu=1, resources=wanted), node("rich", resources=wanted)
    )
    placement = Placement.of(record(pod("p", containers=[main])), cluster, Settings())
    assert placement.feasible() == ["rich"]
    assert [len(placement.shortfalls(each)) for each in cluster.nodes.values()] == [2, 1, 0]
