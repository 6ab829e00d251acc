import pytest

from extender.cluster.overlay import Overlay, with_nodes, without
from extender.config import Settings
from extender.model.kinds import NODES
from extender.scheduling.placement import Placement
from tests.lab.objects import ZONE, node, pod, term
from tests.lab.records import cluster_of, put, record

WEB = {"app": "web"}
PORT = {"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}


def feasible(cluster, **spec):
    return list(Placement.of(record(pod("asking", WEB, **spec)), cluster, Settings()).feasible())


@pytest.mark.parametrize(
    ("has", "asking"),
    [({"cpu": 2}, {"cpu": 2}), (PORT, PORT), ({"apart": [term(WEB)]}, {}), ({}, {"apart": [term(WEB)]})],
)
def test_an_added_pod_counts_in_the_overlay_only_and_until_restored(has, asking):
    real = cluster_of(node("a"), node("b"), pod("resident", node="a", cpu=1))
    overlay, added = Overlay(real), record(pod("added", WEB, node="a", **has))
    overlay.add(added)
    assert (feasible(overlay, **asking), feasible(real, **asking)) == (["b"], ["a", "b"])
    overlay.restore(added)
    assert feasible(overlay, **asking) == ["a", "b"]


def test_an_added_pod_moves_to_another_domain_with_its_node():
    real = cluster_of(node("a", zone="1"), node("b", zone="1"), node("c", zone="2"))
    overlay = Overlay(real)
    overlay.follow_base()
    overlay.add(record(pod("added", node="a", apart=[term(WEB, ZONE)])))
    assert feasible(overlay) == ["c"]
    put(real, node("a", zone="2"))
    assert feasible(overlay) == ["b"]


def test_a_what_if_leaves_the_store_as_it_is_even_while_in_use():
    real = cluster_of(node("a", zone="1"), node("b", zone="1"), pod("old", node="a", apart=[term(WEB, ZONE)]))
    revision = real.revision
    assert feasible(without(real, real.pods["default/old"])) == ["a", "b"]
    assert feasible(with_nodes(real, [record(node("a", zone="2"))])) == ["b"]
    smaller = Overlay(real)
    smaller.delete(NODES, "a")
    assert feasible(smaller) == ["b"]
    assert (feasible(real), real.revision) == ([], revision)


@pytest.mark.parametrize(
    ("has", "asking"), [({"apart": [term(WEB, ZONE)]}, {}), ({}, {"apart": [term(WEB, ZONE)]})]
)
def test_pods_move_to_another_domain_when_the_overlay_relabels_their_node(has, asking):
    nodes = node("a", zone="1"), node("b", zone="1"), node("c", zone="2")
    real = cluster_of(*nodes, pod("old", WEB, node="a", **has))
    overlay, old = Overlay(real), real.pods["default/old"]
    overlay.put(record(node("a", zone="2")))
    assert (feasible(overlay, **asking), feasible(real, **asking)) == (["b"], ["c"])
    overlay.remove(old)
    assert feasible(overlay, **asking) == ["a", "b", "c"]
    overlay.restore(old)
    assert feasible(overlay, **asking) == ["b"]
