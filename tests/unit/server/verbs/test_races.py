"""What changes while a verb lets others have a turn."""

from collections import Counter

import pytest

from extender.cluster.reservations import Event
from extender.kube.memory_writes import MemoryWrites
from extender.server.verbs import bind, filter
from extender.util.metrics import REGISTRY
from tests.lab.objects import node, pod

OUTCOMES = ("bound", "refused", "failed", "unknown")


async def test_a_reservation_that_ends_while_bind_waits_is_not_taken_for_a_placement(serve, monkeypatch):
    web = pod("web")
    verbs = await serve(node("n1"), web)
    reservation = verbs.cluster.reserve(verbs.cluster.pods["default/web"], "n1", Event.BIND_SENT, 0)
    verbs.cluster.advance(reservation, Event.BIND_UNANSWERED, 0)

    def released_meanwhile(_pod, cluster, *_, **__):
        yield cluster.advance(reservation, Event.READ_UNBOUND, 0)

    monkeypatch.setattr(bind, "warm_up", released_meanwhile)
    assert await verbs.bind(web, "n1") == ""
    assert verbs.cluster.pods["default/web"].node == "n1"


async def test_no_answer_comes_from_a_relist_that_began_meanwhile(serve, monkeypatch):
    verbs = await serve(node("n1"))

    def relist_begins(*_, **__):
        yield monkeypatch.setattr(verbs.service, "problem", lambda: "not synced yet")

    monkeypatch.setattr(filter, "warm_up", relist_begins)
    assert "not synced yet" in (await verbs.filter(pod("web")))["Error"]


@pytest.mark.parametrize(("broken", "outcome"), [("_recheck", "failed"), ("bind", "unknown")])
async def test_a_bind_that_dies_of_a_fault_of_ours_is_not_counted_as_bound(
    serve, monkeypatch, broken, outcome
):
    def counts():
        sample = REGISTRY.get_sample_value
        return Counter({each: sample("kube_extender_binds_total", {"outcome": each}) for each in OUTCOMES})

    verbs = await serve(node("n1"), pod("web"))
    monkeypatch.setattr(bind if broken == "_recheck" else MemoryWrites, broken, lambda *_: 1 / 0)
    before = counts()
    assert "failed in bind" in await verbs.bind(pod("web"), "n1")
    assert counts() - before == {outcome: 1}
