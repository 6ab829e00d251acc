"""A reservation's path through the store, as sequences of events."""

import pytest

from extender.cluster.debits import Debit, Debits
from extender.cluster.reservations import BIND_TIMEOUT, State
from extender.model.kinds import PODS
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, record


@pytest.fixture
def cluster():
    return cluster_of(node("n1"), node("n2"), pod("web", uid="first"))


def reserve(cluster, name="n1"):
    return cluster.reserve(cluster.pods["default/web"], name, State.BINDING, now=0)


def state(cluster):
    occupancy = cluster.occupancy
    placed = {name: list(occupancy.residents(name)) for name in cluster.nodes if occupancy.residents(name)}
    return placed, list(occupancy.pending), list(cluster.reservations)


def test_the_watch_confirms_a_reservation_wherever_the_pod_landed(cluster):
    reservation = reserve(cluster)
    assert state(cluster) == ({"n1": ["first"]}, [], ["first"])
    cluster.put(record(pod("web", uid="first", node="n2")))
    assert state(cluster) == ({"n2": ["first"]}, [], [])
    cluster.release(reservation)
    assert state(cluster) == ({"n2": ["first"]}, [], [])


def test_a_released_pod_is_pending_again_with_its_newest_labels(cluster):
    reservation = reserve(cluster)
    cluster.put(record(pod("web", {"rev": "2"}, uid="first")))
    assert cluster.occupancy.residents("n1")["first"].labels == {"rev": "2"}
    cluster.release(reservation)
    assert state(cluster) == ({}, ["first"], [])
    assert cluster.occupancy.pending["first"].labels == {"rev": "2"}


def test_releasing_a_replaced_reservation_leaves_the_new_one(cluster):
    earlier = reserve(cluster)
    reserve(cluster, "n2")
    cluster.release(earlier)
    assert state(cluster) == ({"n2": ["first"]}, [], ["first"])


def test_a_name_that_comes_back_does_not_inherit_the_reservation(cluster):
    reserve(cluster)
    cluster.put(record(pod("web", uid="second")))
    assert state(cluster) == ({}, ["second"], [])


@pytest.mark.parametrize("phase", [None, "Succeeded", "Failed"])
def test_a_deleted_or_finished_pod_takes_its_reservation_along(cluster, phase):
    reserve(cluster)
    if phase:
        cluster.put(record(pod("web", uid="first", node="n1", status={"phase": phase})))
    else:
        cluster.delete(PODS, "default/web")
    assert state(cluster) == ({}, [], [])


def test_listeners_hear_of_changes_and_not_of_heartbeats(cluster):
    heard = []
    cluster.listeners.append(lambda before, after: heard.append((before.key, after.key)))
    heartbeat = node("n1")
    heartbeat["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]
    cluster.put(record(heartbeat))
    cluster.put(record(node("n2", zone="a")))
    assert heard == [("n2", "n2")]


def test_a_pod_is_put_back_after_an_error(cluster):
    reservation = reserve(cluster)
    with pytest.raises(KeyError), cluster.without(reservation.pod):
        cluster.occupancy.residents("n1")["first"]
    assert state(cluster) == ({"n1": ["first"]}, [], ["first"])


def test_an_unanswered_bind_is_overdue_only_once_it_can_no_longer_land(cluster):
    reservation = reserve(cluster)
    assert not reservation.overdue(1e9)
    reservation.enter(State.UNKNOWN, now=100)
    assert not reservation.overdue(100 + BIND_TIMEOUT)
    assert reservation.overdue(100 + 2 * BIND_TIMEOUT)


def test_settled_debits_leave_nothing(cluster):
    debits = Debits()
    debits.add("default/budget", Debit(cluster.pods["default/web"], "preemptor", "1", 0))
    assert list(debits["default/budget"]) == ["first"]
    debits.settle("default/budget", "first")
    assert debits == {}
