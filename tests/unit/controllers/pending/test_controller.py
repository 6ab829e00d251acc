"""Waking and nominating, by a clock that the test moves."""

from extender.controllers.pending.controller import ATTEMPT_SECONDS
from extender.controllers.pending.state import FORGIVE_AFTER, MAX_NODES_TRIED
from extender.kube.errors import ApiError, Unreachable
from tests.lab.objects import ZONE, expression, node, pod, preferred_nodes, term

WEB = {"app": "web"}
TAKEN = [f"taken{index}" for index in range(100)]
SAMPLED = [*(node(name, zone="taken") for name in TAKEN), pod("old", WEB, node="taken0")]


def picky(name="web", **spec):
    return pod(name, apart=[term(WEB, ZONE)], **spec)


async def test_where_the_scheduler_sees_every_node_it_is_left_to_choose(desk):
    at = await desk(node("a", zone="x"), pod("old", WEB, node="a"), picky())
    at.refuse("web", "a")
    assert await at.after(60) == []
    at.delete("old")
    assert await at.after(1) == ["wake web"]


async def test_a_pod_whose_sample_missed_is_nominated_to_the_node_that_it_prefers(desk):
    free = [node(f"free{index:02}", {"disk": "ssd"} if index == 7 else {}) for index in range(12)]
    wish = preferred_nodes(expression("disk", "In", "ssd"))
    at = await desk(*SAMPLED, *free, *(picky(name, affinity=wish) for name in "abc"))
    for name in "abc":
        at.refuse(name, *TAKEN)
    assert await at.after(1) == [f"nominate {name} free07" for name in "abc"]


async def test_pods_woken_together_spread_out_as_under_stock(desk):
    at = await desk(*SAMPLED, node("x"), node("y"), picky("a", cpu=1), picky("b", cpu=1))
    for name in "ab":
        at.refuse(name, *TAKEN)
    assert await at.after(1) == ["nominate a x", "nominate b y"]


async def test_a_nomination_that_nobody_answers_is_withdrawn_and_tried_again_later(desk):
    at = await desk(*SAMPLED, node("free"), picky())
    at.refuse("web", *TAKEN)
    assert await at.after(ATTEMPT_SECONDS - 1) == ["nominate web free"]
    assert await at.after(2) == ["withdraw web"]
    assert await at.after(FORGIVE_AFTER - 2) == []
    assert await at.after(3) == ["nominate web free"]


async def test_nodes_that_fail_for_unseen_reasons_are_tried_a_bounded_number_of_times(desk):
    at = await desk(*SAMPLED, *(node(f"barred{index}") for index in range(20)), picky())
    writes = []
    for _ in range(20):
        at.refuse("web", *TAKEN)
        writes += await at.after(1)
    assert len(set(writes[:-1])) == len(writes) - 1 == MAX_NODES_TRIED
    assert writes[-1] == "withdraw web"


async def test_a_node_that_we_pass_and_a_later_step_refuses_is_not_tried_for_ever(desk):
    at = await desk(*SAMPLED, node("free"), picky())
    at.refuse("web", *TAKEN)
    assert await at.after(1) == ["nominate web free"]
    at.pending.passed(at.pod("web"))
    at.refuse("web", *TAKEN)
    assert await at.after(60) == ["withdraw web"]


async def test_a_node_lost_in_a_race_is_taken_when_it_is_free_again(desk):
    at = await desk(*SAMPLED, node("free"), picky(cpu=4))
    at.refuse("web", *TAKEN)
    assert await at.after(1) == ["nominate web free"]
    at.put(pod("rival", node="free", cpu=4))
    at.refuse("web", *TAKEN)
    assert await at.after(1) == ["withdraw web"]
    at.delete("rival")
    assert await at.after(1) == ["nominate web free"]


async def test_a_failed_write_is_retried_with_backoff(desk):
    at = await desk(*SAMPLED, node("free"), picky())
    at.writes.failures += [Unreachable("down"), ApiError(429, "slow down", retry_after=7)]
    at.refuse("web", *TAKEN)
    assert await at.after(7) == ["nominate web free"] * 2
    assert await at.after(1) == ["nominate web free"]


async def test_a_standby_writes_nothing_until_it_leads(desk):
    at = await desk(*SAMPLED, node("free"), picky())
    at.leading = False
    at.refuse("web", *TAKEN)
    assert await at.after(10) == []
    at.leading = True
    assert await at.after(1) == ["nominate web free"]


async def test_the_schedulers_nomination_does_not_outlast_a_preemption_that_cannot_help(desk):
    at = await desk(node("a", zone="x"), pod("old", WEB, node="a"), picky())
    at.veto("web", "a")
    at.update("web", nominated_node="a")
    assert (await at.after(1), at.pod("web").nominated_node) == (["withdraw web"], "")
