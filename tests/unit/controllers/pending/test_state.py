import pytest

from extender.controllers.pending.state import FORGIVE_AFTER, Event, PendingPod, Phase, State
from extender.model.pod import NOMINATION
from extender.util.errors import IllegalStep
from tests.lab.objects import pod
from tests.lab.records import record

TOKEN = "n1/nonce"


def after(*events):
    entry = PendingPod(record(pod("web")), Phase(State.WAITING, 0))
    for event in events:
        entry.step(event, 0, "n1", TOKEN)
    return entry


def seen(token=TOKEN, nominated="n1"):
    return record(pod("web", annotations={NOMINATION: token}, status={"nominatedNodeName": nominated}))


def test_the_path_of_a_pod_that_we_evict_for():
    entry = after()
    for event, state in [
        (Event.PROBE, State.PROBING),
        (Event.REFUSED, State.PROBING),
        (Event.ANSWERED, State.WAITING),
        (Event.WAKE, State.WOKEN),
        (Event.LAPSED, State.WAITING),
        (Event.WAKE, State.WOKEN),
        (Event.PASSED, State.PASSED),
    ]:
        entry.step(event, 0)
        assert entry.state is state


@pytest.mark.parametrize(
    ("under_way", "event"),
    [
        (first, second)
        for first in (Event.WAKE, Event.PROBE, Event.PASSED)
        for second in (Event.WAKE, Event.PROBE)
    ],
)
def test_nothing_starts_while_something_else_is_under_way(under_way, event):
    entry = after(under_way)
    phase = entry.phase
    with pytest.raises(IllegalStep):
        entry.step(event, 5)
    assert entry.phase is phase


def test_a_cycle_from_before_our_write_says_nothing_of_the_attempt():
    entry = after(Event.WAKE)
    entry.refused(seen("n9/earlier", "n9"), ["n2"], 1)
    assert (entry.state, entry.phase.since, entry.evidence.misfits.failed(1)) == (State.WOKEN, 0, set())


@pytest.mark.parametrize(("nominated", "losses"), [("n1", 1), ("", 3)], ids=["tried first", "erased"])
def test_a_node_that_is_not_offered_fails_for_a_while(nominated, losses):
    entry = after()
    for _ in range(losses):
        assert not entry.evidence.misfits.failed(0)
        entry.step(Event.WAKE, 0, "n1", TOKEN)
        entry.refused(seen(nominated=nominated), ["n2"], 0)
    assert entry.evidence.misfits.failed(FORGIVE_AFTER - 1) == {"n1"}
    assert entry.evidence.misfits.failed(FORGIVE_AFTER) == set()


def test_both_calls_of_a_cycle_make_one_offer():
    entry, sample = after(Event.PROBE), [f"m{index}" for index in range(100)]
    entry.refused(seen(), ["n1"], 0)
    entry.refused(seen(), sample, 0)
    offer = entry.evidence.offer
    assert (list(offer.nodes), offer.complete, offer.fresh_until) == (["n1", *sample], False, 10)
