"""What `filter` answers when the scheduler offers only a sample."""

from collections import Counter

from tests.lab.objects import node, pod, taint, term

DB = {"app": "db"}
NAMES = [f"n{index:03}" for index in range(300)]
FULL, TAINTED, TAKEN = NAMES[:10], NAMES[10:50], NAMES[50:]
CLUSTER = [
    *(node(name, taints=[taint("busy")] if name in TAINTED else []) for name in NAMES),
    *(pod(f"big-{name}", node=name, cpu=4) for name in FULL),
    *(pod(f"db-{name}", DB, node=name, priority=500) for name in TAKEN),
]


def hopeless(failure="", **spec):
    condition = {"type": "PodScheduled", "status": "False", "message": failure}
    return pod("new", cpu=1, apart=[term(DB)], status={"conditions": [condition]}, **spec)


def tallies(reply):
    return Counter((reply["FailedNodes"] | reply["FailedAndUnresolvableNodes"]).values())


async def test_every_node_gets_a_reason_so_that_any_sample_gives_the_same_tallies(serve):
    verbs = await serve(*CLUSTER)
    first, second = [await verbs.filter(hopeless(), sample) for sample in (TAKEN[:100], TAKEN[70:170])]
    assert (first["Error"], first["FailedNodes"]) == ("", {})
    assert sorted(tallies(first).values()) == [10, 40, 250]
    assert first == second


async def test_only_nodes_that_lack_room_stay_candidates_for_preemption(serve):
    verbs = await serve(*CLUSTER)
    assert sorted((await verbs.filter(hopeless(priority=100), TAKEN[:100]))["FailedNodes"]) == FULL


async def test_a_pod_that_is_retried_for_nothing_gets_a_shorter_reply_with_constant_tallies(serve):
    verbs = await serve(*CLUSTER)
    replies = [await verbs.filter(hopeless("the same"), TAKEN[20 * turn :][:100]) for turn in range(6)]
    assert [tallies(reply).total() for reply in replies] == [300, 300, 150, 150, 150, 150]
    assert all(tallies(reply) == tallies(replies[-1]) for reply in replies[2:])


async def test_a_complete_offer_needs_no_other_reasons(serve):
    verbs = await serve(*CLUSTER)
    assert tallies(await verbs.filter(hopeless(), TAKEN[:99])).total() == 99
