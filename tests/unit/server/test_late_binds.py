"""Pods whose volumes, devices or gang tie them to a node before `bind`."""

import asyncio

import pytest

from extender.model.kinds import CLAIMS
from extender.server import in_flight, late_binds
from tests.lab import volumes
from tests.lab.objects import HOSTNAME, ZONE, node, pod, preferred, term
from tests.lab.records import put
from tests.lab.volumes import NO_PROVISIONER, claim, storage_class, volume
from tests.lab.waiting import eventually

DB = {"app": "db"}
NODES = [node("a", zone="x"), node("b", zone="y"), node("c", zone="z")]
LATE = [*NODES, storage_class("late"), claim("one", "late"), claim("two", "late")]
ALL = ["a", "b", "c"]
NO_NODE = "0/3 nodes are available: persistentvolumeclaim not found."
TIMED_OUT = 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'


def db(name, failure=None, **spec):
    status = failure and {"conditions": [{"type": "PodScheduled", "status": "False", "message": failure}]}
    return pod(name, DB, apart=[term(DB, ZONE)], status=status, **spec)


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(in_flight, "MAX_LATE_WAIT", 60)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(in_flight, "MAX_LATE_WAIT", 0.001)


async def provisioning_on_b(serve):
    verbs = await serve(*LATE, db("first", claims=["one"]))
    assert await verbs.passing(db("first", claims=["one"])) == ALL
    put(verbs.cluster, claim("one", "late", selected="b"))
    await eventually(lambda: verbs.cluster.reservations)
    return verbs


async def test_a_related_pod_waits_for_the_schedulers_choice_and_an_unrelated_one_does_not(serve, patient):
    verbs = await serve(*LATE)
    assert await verbs.passing(db("first", claims=["one"])) == ALL
    second = asyncio.create_task(verbs.passing(db("second", claims=["two"])))
    assert await verbs.passing(pod("unrelated")) == ALL
    put(verbs.cluster, claim("one", "late", selected="b"))
    assert await second == ["a", "c"]


async def test_while_the_choice_does_not_show_a_rule_refuses_and_a_preference_does_not(serve, impatient):
    verbs = await serve(*LATE)
    await verbs.filter(db("first", claims=["one"]))
    reply = await verbs.filter(db("second"))
    assert (reply["NodeNames"], reply["Error"]) == ([], "")
    assert "until a related pod's node is known" in reply["FailedAndUnresolvableNodes"]["a"]
    assert await verbs.passing(pod("fond", near=[preferred(term(DB))])) == ALL
    assert await verbs.bind(db("first"), "a") == ""
    assert await verbs.passing(db("second")) == ["b", "c"]


async def test_a_pod_that_comes_later_is_kept_from_a_volume_that_is_being_made(serve):
    verbs = await serve(*LATE)
    await verbs.filter(pod("first", DB, claims=["one"]))
    put(verbs.cluster, claim("one", "late", selected="b"))
    assert await verbs.passing(pod("picky", apart=[term(DB)])) == ["a", "c"]


async def test_bound_claims_need_nothing(serve):
    verbs = await serve(*NODES, *volumes.bound("one"))
    assert await verbs.passing(db("first", claims=["one"])) == ALL
    assert await verbs.passing(db("second")) == ALL


@pytest.mark.parametrize(
    "end",
    [
        lambda cluster: cluster.delete(CLAIMS, "default/one"),
        lambda cluster: put(cluster, claim("one", "late")),
        lambda cluster: put(cluster, db("first", NO_NODE, claims=["one"])),
    ],
    ids=["the claim is deleted", "the provisioner gives up", "the next cycle finds no node"],
)
async def test_the_reservation_ends_with_the_cycle(serve, monkeypatch, end):
    monkeypatch.setattr(late_binds, "LATE_STATUS", 0)
    verbs = await provisioning_on_b(serve)
    end(verbs.cluster)
    assert await verbs.passing(db("second")) == ALL


@pytest.mark.parametrize(
    "failure", [NO_NODE, TIMED_OUT], ids=["of the cycle before", "while it is being made"]
)
async def test_it_outlasts_a_failure(serve, monkeypatch, failure):
    monkeypatch.setattr(late_binds, "LATE_STATUS", 60)
    verbs = await provisioning_on_b(serve)
    put(verbs.cluster, db("first", failure, claims=["one"]))
    assert await verbs.passing(db("second")) == ["a", "c"]


async def test_after_a_restart_a_volume_that_is_being_made_still_counts(serve):
    verbs = await serve(*LATE, claim("one", "late", selected="b"), db("first", claims=["one"]))
    assert await verbs.passing(db("second")) == ["a", "c"]


FRIEND = pod("friend", near=[term(DB, ZONE)])
CORDONED = [*LATE, node("b", zone="x", unschedulable=True), claim("one", "late", selected="b")]
UNSEEN_REASON = "0/3 nodes are available: 1 node(s) were refused by a plugin of our own."


@pytest.mark.parametrize(
    "objects",
    [
        [*CORDONED, db("first", NO_NODE, claims=["one"])],
        [*LATE, claim("one", "late", selected="b"), db("first", UNSEEN_REASON, claims=["one"])],
    ],
    ids=["cordoned", "refused for a reason that we do not model"],
)
async def test_after_a_restart_a_selected_node_that_refuses_the_pod_counts_for_nothing(serve, objects):
    verbs = await serve(*objects)
    assert (await verbs.passing(FRIEND), await verbs.passing(db("second"))) == ([], ALL)


async def test_a_pod_that_may_have_been_cordoned_in_draws_nobody_and_repels_until_it_fails(serve):
    verbs = await serve(*CORDONED, db("first", claims=["one"]))
    assert (await verbs.passing(FRIEND), await verbs.passing(db("second"))) == ([], [])
    put(verbs.cluster, db("first", NO_NODE, claims=["one"]))
    assert await verbs.passing(db("second")) == ALL


async def test_an_adopted_pod_stops_counting_when_its_node_is_cordoned(serve):
    failed = db("first", "0/3 nodes are available: 3 Insufficient cpu.", claims=["one"])
    verbs = await serve(*LATE, claim("one", "late", selected="b"), failed)
    assert await verbs.passing(pod("probe", DB)) == ["a", "c"]
    put(verbs.cluster, node("b", zone="y", unschedulable=True))
    verbs.service.late_binds.end_overdue()
    assert await verbs.passing(pod("probe", DB)) == ALL


def static(key, *values):
    disks = [volume(value, "local", on=(key, value)) for value in values]
    return [*NODES, storage_class("local", NO_PROVISIONER), claim("one", "local"), *disks]


async def test_a_local_volume_shows_the_choice(serve, patient):
    verbs = await serve(*static(HOSTNAME, *ALL))
    assert await verbs.passing(db("first", claims=["one"])) == ALL
    put(verbs.cluster, volume("c", "local", on=(HOSTNAME, "c"), kept_for="one"))
    assert await verbs.passing(db("second")) == ["a", "b"]


async def test_where_the_choice_would_not_show_we_make_it(serve):
    verbs = await serve(*static(ZONE, *"xyz"), *(pod(f"busy-{name}", node=name, cpu=1) for name in "ac"))
    first = db("first", claims=["one"])
    assert await verbs.passing(first) == ["b"]
    assert await verbs.passing(db("second")) == ["a", "c"]
    assert await verbs.passing(first, ["a"]) == ["a"], "a new cycle moves the reservation"
    assert await verbs.passing(pod("unrelated", claims=["one"])) == ALL
    put(verbs.cluster, db("first", TIMED_OUT, claims=["one"]))
    assert await verbs.passing(db("second")) == ALL


def member(name, **spec):
    return db(name, schedulingGroup={"podGroupName": "job"}, **spec)


async def test_a_gang_is_filtered_whole_and_then_bound_whole(serve):
    verbs = await serve(*NODES)
    chosen = {name: await verbs.passing(member(name)) for name in "pqr"}
    assert sorted(chosen.values()) == [["a"], ["b"], ["c"]]
    put(verbs.cluster, pod("intruder", DB, node="c"))
    assert [await verbs.bind(member(name), on) for name, (on,) in chosen.items()] == ["", "", ""]


async def test_a_gang_that_does_not_fit_keeps_no_node(serve):
    verbs = await serve(*NODES)
    assert [len(await verbs.passing(member(name))) for name in "pqrs"] == [1, 1, 1, 0]
    assert await verbs.passing(db("other")) == ALL


async def test_a_gang_that_fails_unseen_lets_go_in_time(serve, monkeypatch):
    verbs = await serve(*NODES)
    await verbs.filter(member("p"))
    verbs.service.late_binds.end_overdue()
    assert len(await verbs.passing(pod("probe", DB))) == 2
    monkeypatch.setattr(late_binds, "GANG_SECONDS", 0)
    verbs.service.late_binds.end_overdue()
    assert await verbs.passing(pod("probe", DB)) == ALL


async def test_a_gang_under_no_rule_is_left_to_the_scheduler_and_nobody_gets_in_its_way(serve):
    verbs = await serve(*NODES)
    plain = pod("p", DB, schedulingGroup={"podGroupName": "job"})
    assert await verbs.passing(plain) == ALL
    assert await verbs.passing(pod("picky", apart=[term(DB)])) == []
    assert await verbs.bind(plain, "a") == ""
    assert await verbs.passing(pod("picky", apart=[term(DB)])) == ["b", "c"]
