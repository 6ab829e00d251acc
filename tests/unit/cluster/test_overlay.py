import pytest

from extender.cluster.overlay import Holds
from extender.config import Settings
from extender.scheduling.placement import Placement
from tests.lab.objects import ZONE, node, pod, term
from tests.lab.records import cluster_of, put, record

WEB = {"app": "web"}
PORT = {"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}


def feasible(cluster, **spec):
    return list(Placement(record(pod("asking", WEB, **spec)), cluster, Settings()).feasible())


@pytest.mark.parametrize(
    ("held", "asking"),
    [({"cpu": 2}, {"cpu": 2}), (PORT, PORT), ({"apart": [term(WEB)]}, {}), ({}, {"apart": [term(WEB)]})],
)
def test_a_hold_counts_in_its_own_view_only_and_until_removed(held, asking):
    real = cluster_of(node("a"), node("b"), pod("resident", node="a", cpu=1))
    holds, holder = Holds(real), record(pod("held", WEB, node="a", **held))
    holds.add(holder)
    assert (feasible(holds.cluster, **asking), feasible(real, **asking)) == (["b"], ["a", "b"])
    holds.remove(holder.uid)
    assert feasible(holds.cluster, **asking) == ["a", "b"]


def test_a_hold_moves_to_another_domain_with_its_node():
    real = cluster_of(node("a", zone="1"), node("b", zone="1"), node("c", zone="2"))
    holds = Holds(real)
    holds.add(record(pod("held", node="a", apart=[term(WEB, ZONE)])))
    assert feasible(holds.cluster) == ["c"]
    put(real, node("a", zone="2"))
    holds.node_changed("a")
    assert feasible(holds.cluster) == ["b"]
