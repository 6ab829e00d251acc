import pytest

from extender.config import Settings
from extender.controllers.pending.registry import Waitlist
from extender.controllers.pending.state import MAX_NODES_TRIED, Attempt
from extender.model.kinds import PODS
from extender.model.pod import NOMINATION, parse_pod
from extender.scheduling.refusal import SIGNATURE
from tests.lab.objects import node, pod, runtime_class, term
from tests.lab.records import cluster_of, put


class Room:
    """A waitlist that notes whom each change makes it reconsider."""

    def __init__(self, *objects):
        self.cluster = cluster_of(node("a"), node("b"), *objects)
        self.waitlist = Waitlist(self.cluster, Settings())
        self._woken = set()
        self.waitlist.on_change = lambda waiter: self._woken.add(waiter.pod.name)

    def refuse(self, manifest, offered=("a",)):
        put(self.cluster, manifest)
        self.waitlist.refused(parse_pod(manifest), offered)
        self.woken()
        return self.waitlist.waiters.get(parse_pod(manifest).uid)

    def woken(self):
        woken, self._woken = self._woken, set()
        return woken


def test_a_change_reaches_only_the_pods_that_it_could_help():
    room = Room(
        pod("noisy", {"app": "noisy"}, node="a"), pod("picky", node="a", apart=[term({"app": "shy"})])
    )
    for index in range(50):
        room.refuse(pod(f"other-{index}", {"app": f"other-{index}"}, near=[term({"app": f"gone-{index}"})]))
    room.refuse(pod("repels", apart=[term({"app": "noisy"})]))
    room.refuse(pod("repelled", {"app": "shy"}))
    room.refuse(pod("lonely", near=[term({"app": "db"})]))
    room.refuse(pod("sandboxed", runtimeClassName="kata"))
    room.waitlist.interests.wants_room_on(room.refuse(pod("large")).pod.uid, ["b"])

    put(room.cluster, pod("noisy", {"app": "noisy"}, node="a", status={"phase": "Running"}))
    put(room.cluster, pod("noisy-2", {"app": "noisy"}, node="b"), node("a"))
    assert room.woken() == set()
    put(room.cluster, pod("noisy", {"app": "quiet"}, node="a"))
    assert room.woken() == {"repels"}
    room.cluster.delete(PODS, "default/picky")
    assert room.woken() == {"repelled"}
    put(room.cluster, pod("db", {"app": "db"}, node="b"))
    assert room.woken() == {"lonely"}
    room.cluster.delete(PODS, "default/db")
    assert room.woken() == {"lonely", "large"}
    put(room.cluster, runtime_class("kata"))
    assert room.woken() == {"sandboxed"}


@pytest.mark.parametrize(
    ("message", "adopted"), [(f"1 node(s) did{SIGNATURE}.", True), ("1 Insufficient cpu.", False)]
)
def test_after_a_restart_the_failure_message_shows_whom_we_refused(message, adopted):
    room = Room()
    put(
        room.cluster,
        pod("web", status={"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}),
    )
    assert bool(room.waitlist.waiters) == adopted


def test_other_schedulers_pods_and_bound_pods_do_not_wait():
    room = Room()
    assert room.refuse(pod("theirs", schedulerName="other")) is None
    assert room.refuse(pod("ours"))
    put(room.cluster, pod("ours", node="a"))
    assert not room.waitlist.waiters


def test_nodes_that_fail_for_unseen_reasons_are_tried_a_bounded_number_of_times():
    room = Room(*(node(f"n{index}") for index in range(20)))
    waiter = room.refuse(pod("web"))
    tried = []
    while untried := [name for name in waiter.untried(room.cluster, waiter.struck_at) if name != "a"]:
        tried.append(untried[0])
        token = f"{untried[0]}/nonce"
        waiter.attempt = Attempt(untried[0], token, untried[0], 0)
        room.refuse(pod("web", annotations={NOMINATION: token}, status={"nominatedNodeName": untried[0]}))
        assert waiter.attempt is None
    assert len(set(tried)) == len(tried) == MAX_NODES_TRIED
