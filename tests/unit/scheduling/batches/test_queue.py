from extender.cluster.reservations import Event
from extender.model.kinds import PODS
from extender.scheduling.batches.queue import READ_AHEAD, Queue
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, put

OURS = {"default-scheduler", "second"}


def queue_of(*pods):
    cluster = cluster_of(node("n1"))
    queue = Queue(cluster, lambda: 0.0)
    put(cluster, *pods)
    return cluster, queue


def names(queued):
    return [each.pod.name for each in queued]


def test_profiles_share_one_order_by_priority_and_then_arrival():
    _, queue = queue_of(
        pod("z"),
        pod("y", schedulerName="second"),
        pod("foreign", schedulerName="another", priority=9),
        pod("x"),
        pod("high", priority=5, schedulerName="second"),
    )
    assert names(queue.in_order(OURS)) == ["high", "z", "y", "x"]


def test_a_pod_keeps_its_rank_while_it_is_gated_or_reserved():
    cluster, queue = queue_of(pod("gated", gates=["wait"]), pod("refused"), pod("last"))
    reservation = cluster.reserve(cluster.pods["default/refused"], "n1", Event.BIND_SENT, 0)
    assert names(queue.in_order(OURS)) == ["last"]
    cluster.advance(reservation, Event.BIND_REFUSED, 0)
    put(cluster, pod("gated"))
    listed = [(each.pod.name, each.untried) for each in queue.in_order(OURS)]
    assert listed == [("gated", True), ("refused", False), ("last", True)]


def test_a_walk_sees_what_arrives_and_leaves_meanwhile():
    cluster, queue = queue_of(*(pod(f"p{index}") for index in range(3 * READ_AHEAD)))
    walk = queue.in_order(OURS)
    assert next(walk).pod.name == "p0"
    cluster.delete(PODS, "default/p1")
    put(cluster, pod("late"), pod("urgent", priority=1))
    assert names(walk) == ["urgent", *(f"p{index}" for index in range(2, 3 * READ_AHEAD)), "late"]


def test_nothing_is_kept_of_pods_that_are_bound_or_gone():
    cluster, queue = queue_of(pod("bound"), pod("gone"), pod("gated", gates=["wait"]))
    cluster.reserve(cluster.pods["default/bound"], "n1", Event.BIND_SENT, 0)
    put(cluster, pod("bound", node="n1"))
    cluster.delete(PODS, "default/gone")
    cluster.delete(PODS, "default/gated")
    assert (queue._known, queue._levels, queue._candidates) == ({}, {}, {})
