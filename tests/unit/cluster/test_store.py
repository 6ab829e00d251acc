"""A reservation's path through the store, as sequences of events."""

import pytest

from extender.cluster.debits import Debit, Debits
from extender.cluster.reservations import Event, State
from extender.model.kinds import NODES, PODS
from extender.util.errors import IllegalStep
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, record


@pytest.fixture
def cluster():
    return cluster_of(node("n1"), node("n2"), pod("web", uid="first"))


def reserve(cluster, name="n1"):
    return cluster.reserve(cluster.pods["default/web"], name, Event.BIND_SENT, now=0)


def state(cluster):
    placed = {name: list(cluster.residents(name)) for name in cluster.nodes if cluster.residents(name)}
    return placed, [each.uid for each in cluster.pending()], list(cluster.reservations)


def test_the_watch_confirms_a_reservation_wherever_the_pod_landed(cluster):
    reservation = reserve(cluster)
    assert state(cluster) == ({"n1": ["first"]}, [], ["first"])
    cluster.put(record(pod("web", uid="first", node="n2")))
    assert state(cluster) == ({"n2": ["first"]}, [], [])
    cluster.advance(reservation, Event.BIND_REFUSED, 0)
    assert state(cluster) == ({"n2": ["first"]}, [], [])


def test_a_released_pod_is_pending_again_with_its_newest_labels(cluster):
    reservation = reserve(cluster)
    cluster.put(record(pod("web", {"rev": "2"}, uid="first")))
    assert cluster.residents("n1")["first"].labels == {"rev": "2"}
    cluster.advance(reservation, Event.BIND_REFUSED, 0)
    assert state(cluster) == ({}, ["first"], [])
    assert cluster.pending_pod("first").labels == {"rev": "2"}


def test_releasing_a_replaced_reservation_leaves_the_new_one(cluster):
    earlier = reserve(cluster)
    cluster.advance(earlier, Event.BIND_UNANSWERED, 0)
    reserve(cluster, "n2")
    cluster.advance(earlier, Event.READ_UNBOUND, 0)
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
    cluster.subscribe(NODES, lambda before, after: heard.append((before.key, after.key)))
    heartbeat = node("n1")
    heartbeat["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]
    cluster.put(record(heartbeat))
    cluster.put(record(node("n2", zone="a")))
    assert heard == [("n2", "n2")]


@pytest.mark.parametrize("event", [Event.BIND_SENT, Event.CHOSEN, Event.CYCLE_FAILED, Event.READ_UNBOUND])
def test_an_illegal_step_raises_and_changes_nothing(cluster, event):
    reservation = reserve(cluster)
    with pytest.raises(IllegalStep):
        cluster.advance(reservation, event, now=5)
    with pytest.raises(IllegalStep):
        cluster.reserve(reservation.pod, "n2", event, now=5)
    assert (reservation.state, reservation.since) == (State.BINDING, 0)
    assert state(cluster) == ({"n1": ["first"]}, [], ["first"])


def revision(number):
    return record(pod("web", {"rev": str(number)}, uid="first"))


def test_an_older_event_does_not_undo_the_reply_to_a_patch(cluster):
    heard = []
    cluster.subscribe(PODS, lambda _before, after: heard.append(after and after.labels["rev"]))
    cluster.put_written(revision(7), 7)
    cluster.put_written(revision(6), 6)
    cluster.delete(PODS, "default/web", 4)  # of an earlier pod with this name, or from an older list
    for version in (5, 6, 7, 8):
        cluster.put(revision(version), version)
        cluster.observe(PODS, version)
    assert heard == ["7", "8"]


def test_a_late_reply_does_not_bring_a_deleted_pod_back(cluster):
    cluster.delete(PODS, "default/web", 8)
    cluster.observe(PODS, 8)
    cluster.put_written(revision(7), 7)
    assert not cluster.pods


def test_a_list_from_a_restored_etcd_is_the_truth(cluster):
    cluster.observe(PODS, 50)
    cluster.put_written(revision(60), 60)
    cluster.begin_relist(PODS, 20)
    cluster.put(revision(20), 20)
    cluster.observe(PODS, 20)
    assert (cluster.pods["default/web"].labels, cluster.observed(PODS)) == ({"rev": "20"}, 20)


def test_only_the_watch_counts_as_observing(cluster):
    reached = []
    cluster.when_observed(PODS, 7, lambda: reached.append(7))
    cluster.put_written(revision(7), 7)
    cluster.observe(PODS, 6)
    assert not reached
    cluster.observe(PODS, 9)
    cluster.when_observed(PODS, 8, lambda: reached.append(8))
    assert reached == [7, 8]


def test_an_unanswered_bind_is_overdue_only_once_it_can_no_longer_land(cluster):
    reservation = reserve(cluster)
    assert not reservation.overdue(1e9)
    cluster.advance(reservation, Event.BIND_UNANSWERED, now=100)
    assert not reservation.overdue(104)
    assert reservation.overdue(106)


def test_settled_debits_leave_nothing(cluster):
    debits = Debits()
    debit = Debit("default/budget", cluster.pods["default/web"], "preemptor", "1", 0)
    debits.add([debit])
    assert list(debits["default/budget"]) == ["first"]
    debits.settle([debit])
    assert debits == {}
