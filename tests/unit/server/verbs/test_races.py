"""What changes while a verb lets others have a turn."""

from extender.cluster.reservations import State
from extender.server.verbs import bind, filter
from tests.lab.objects import node, pod


async def test_a_reservation_that_ends_while_bind_waits_is_not_taken_for_a_placement(serve, monkeypatch):
    web = pod("web")
    verbs = await serve(node("n1"), web)
    reservation = verbs.cluster.reserve(verbs.cluster.pods["default/web"], "n1", State.UNKNOWN, 0)

    def released_meanwhile(_pod, cluster):
        yield cluster.release(reservation)

    monkeypatch.setattr(bind, "warm_up", released_meanwhile)
    assert await verbs.bind(web, "n1") == ""
    assert verbs.cluster.pods["default/web"].node == "n1"


async def test_no_answer_comes_from_a_relist_that_began_meanwhile(serve, monkeypatch):
    verbs = await serve(node("n1"))

    def relist_begins(_pod, _cluster):
        yield monkeypatch.setattr(verbs.service, "problem", lambda: "not synced yet")

    monkeypatch.setattr(filter, "warm_up", relist_begins)
    assert "not synced yet" in (await verbs.filter(pod("web")))["Error"]
