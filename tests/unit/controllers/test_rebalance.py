"""`rebalance --apply` among faults that a real control plane does not produce on demand."""

import asyncio

import pytest
from msgspec.structs import replace

from extender.config import parse_settings
from extender.controllers.rebalance import Rebalancer
from extender.explain.rebalance.plan import Wish
from extender.explain.rebalance.roster import Roster
from extender.explain.scope import Scope
from extender.kube.errors import ApiError
from extender.model.kinds import PODS
from tests.lab.clock import FakeClock
from tests.lab.objects import deployment, node, running, spread, term
from tests.lab.records import cluster_of, put

TIMEOUT = 5


class Cluster:
    """Each eviction takes the next of `outcomes`: the replacement's node, an error, or a function."""

    def __init__(self, *outcomes):
        web = deployment("web", 3, topologySpreadConstraints=[spread({"app": "web"})])
        self.store = cluster_of(*(node(name, zone=name) for name in "abc"), *running(web, *"aaa"))
        self.outcomes, self.events, self.clock = list(outcomes), [], FakeClock()

    async def evict(self, pod):
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        self.store.put(replace(pod, terminating=True))
        self.clock.call_later(1, lambda: self.store.delete(PODS, pod.key))
        new = replace(
            pod, key=f"{pod.key}x", uid=f"{pod.uid}x", node=outcome(self) if callable(outcome) else outcome
        )
        self.store.put(new)

    async def record(self, pod, reason, message, *, warning):
        self.events.append(reason)

    async def rebalance(self, allowed=None):
        async def fresh():
            pass

        roster, clock = Roster(self.store, parse_settings({})), self.clock
        ports = {"evictions": self, "fresh": fresh, "clock": clock, "tell": print}
        task = asyncio.create_task(
            Rebalancer(roster, Wish(Scope()), allowed=allowed, timeout=TIMEOUT, **ports).run()
        )
        await clock.advance(10 * TIMEOUT)
        assert not self.outcomes
        return task.result()


async def test_an_eviction_that_a_budget_refuses_for_a_moment_is_tried_again():
    cluster = Cluster(ApiError(429, "budget"), "b", "c")
    assert ((await cluster.rebalance()).unrepaired, cluster.events) == ([], ["Rebalanced"] * 2)


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        ([""], "has no node after 5 s"),
        (["a"], "landed on a, which did not help"),
        ([ApiError(400, "a webhook says no")], "a webhook says no"),
        ([ApiError(429, "budget")] * (TIMEOUT + 1), "budget"),
    ],
)
async def test_it_stops_evicting_from_a_workload_when_a_move_goes_wrong(outcomes, cause):
    cluster = Cluster(*outcomes)
    result = await cluster.rebalance()
    assert all(cause in each.cause for each in result.unrepaired)
    assert (result.answer.value, cluster.events[-1]) == ("no", "RebalanceStopped")


async def test_each_move_is_judged_again_on_the_cluster_as_it_is_then():
    def cordon_the_other(cluster):
        put(cluster.store, node("c", zone="c", unschedulable=True))
        return "b"

    [left] = (await Cluster(cordon_the_other).rebalance()).unrepaired
    assert "then fits nowhere" in left.cause


async def test_a_pod_that_others_shun_has_been_moved_although_it_still_ends():
    cluster = Cluster("b")
    shunning = running(deployment("quiet", 2, apart=[term({"app": "noisy"})]), *"aa")
    cluster.store = cluster_of(node("a"), node("b"), *shunning, *running(deployment("noisy", 1), "a"))
    assert ((await cluster.rebalance()).unrepaired, cluster.events) == ([], ["Rebalanced"])


async def test_only_the_workloads_of_the_agreed_plan_are_touched():
    [left] = (await Cluster().rebalance(allowed=set())).unrepaired
    assert left.cause == "the plan that was agreed to moves none of its pods"
