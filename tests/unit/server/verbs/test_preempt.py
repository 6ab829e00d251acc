import pytest

from extender.model.kinds import PODS, STORAGE
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from tests.lab.objects import ZONE, disruption_budget, node, pod, preferred, priority_class, term
from tests.lab.records import put
from tests.lab.volumes import bound

WEB = {"app": "web"}
NEVER = {"preemptionPolicy": "Never"}
PROTECT = {"preemption": {"protectNonPreempting": True}}
STRICT = {"preemption": {"disruptionBudgets": "strict"}}
TOLERATION = "preemption-toleration.scheduling.x-k8s.io/"


def urgent(name="urgent", labels=None, *, cpu=2, priority=100, **spec):
    return pod(name, labels, cpu=cpu, priority=priority, **spec)


def budget(allowed, labels=WEB, version="1", **status):
    made = disruption_budget("web", labels, status={"disruptionsAllowed": allowed, **status})
    made["metadata"]["resourceVersion"] = version
    return made


async def test_by_default_the_schedulers_victims_stand_most_important_first(serve):
    residents = [pod(f"p{value}", node="a", cpu=2, priority=value, **NEVER) for value in (1, 2)]
    verbs = await serve(node("a"), *residents)
    assert await verbs.preempt(urgent(cpu=4), a=["p1", "p2"]) == {"a": ["p2", "p1"]}
    assert await verbs.preempt(urgent(cpu=4, **NEVER), a=["p1", "p2"]) == {}


async def test_whole_victims_are_answered_by_uid(serve):
    job, web = pod("job", node="a", cpu=2, uid="u1", **NEVER), pod("web", node="a", cpu=2, uid="u2")
    verbs = await serve(node("a"), job, web, **PROTECT)
    reply = await verbs.post("preempt", {"Pod": urgent(), "NodeNameToVictims": {"a": {"Pods": [job]}}})
    assert reply == {"NodeNameToMetaVictims": {"a": {"Pods": [{"UID": "u2"}], "NumPDBViolations": 0}}}


async def test_a_victim_that_is_not_known_on_the_node_drops_it(serve):
    verbs = await serve(node("a"), node("b"), pod("elsewhere", node="b"), pod("old", node="a", cpu=4))
    assert await verbs.preempt(urgent(), a=["stranger"]) == {}
    assert await verbs.preempt(urgent(), a=["elsewhere"]) == {}


async def test_victims_that_our_rules_need_are_added_and_needless_ones_dropped(serve):
    residents = [pod("big", node="a", cpu=2), pod("noisy", node="a", cpu=1, apart=[term(WEB)])]
    verbs = await serve(node("a"), *residents, unread=STORAGE)
    assert await verbs.preempt(urgent(labels=WEB, cpu=3), a=["big"]) == {"a": ["big", "noisy"]}
    assert await verbs.preempt(urgent(labels=WEB), a=["big"]) == {"a": ["noisy"]}
    assert await verbs.preempt(urgent(labels=WEB, claims=["x"]), a=["big"]) == {"a": ["big", "noisy"]}
    assert await verbs.preempt(urgent(labels=WEB, cpu=1), a=[]) == {"a": ["noisy"]}
    verbs = await serve(node("a"), *residents, preemption={"evictForAffinity": "never"})
    assert await verbs.preempt(urgent(labels=WEB, cpu=3), a=["big"]) == {}


async def test_a_cap_takes_only_as_many_victims_as_it_needs(serve):
    verbs = await serve(
        node("a"), *(pod(f"web-{index}", WEB, node="a", priority=index) for index in range(3))
    )
    capped = urgent(labels=WEB, annotations={MAX_PER_DOMAIN: "2"}, apart=[preferred(term(WEB))])
    assert await verbs.preempt(capped, a=[]) == {"a": ["web-1", "web-0"]}


async def test_a_node_is_dropped_where_a_rule_would_still_fail(serve):
    nodes = [node("a", zone="x"), node("b", zone="x")]
    verbs = await serve(*nodes, pod("old", node="a", cpu=4), pod("web", WEB, node="b", cpu=4, priority=500))
    assert await verbs.preempt(urgent(apart=[term(WEB, ZONE)]), a=["old"]) == {}
    verbs = await serve(node("a"), pod("web", WEB, node="a", cpu=4))
    assert await verbs.preempt(urgent(near=[term(WEB)]), a=["web"]) == {}, "it would evict its companion"


async def test_other_nodes_are_searched_and_victims_swapped_only_when_nothing_is_unchecked(serve):
    residents = [pod("job", node="a", cpu=4, **NEVER), pod("web", node="b", cpu=2)]
    verbs = await serve(
        node("a"), node("b"), *residents, pod("job-2", node="b", cpu=2, **NEVER), unread=STORAGE, **PROTECT
    )
    assert await verbs.preempt(urgent(), a=["job"]) == {"b": ["web"]}
    assert await verbs.preempt(urgent(claims=["x"]), a=["job"]) == {}
    assert await verbs.preempt(urgent(claims=["x"]), b=["job-2"]) == {}


async def test_the_search_follows_a_bound_volume(serve):
    nodes = [node(name, zone=zone) for name, zone in (("a", "x"), ("b", "y"), ("c", "x"))]
    residents = [
        pod("job", node="a", cpu=4, **NEVER),
        pod("far", node="b", cpu=4),
        pod("near", node="c", cpu=4),
    ]
    verbs = await serve(*nodes, *residents, *bound("data", on=(ZONE, "x")), **PROTECT)
    assert await verbs.preempt(urgent(claims=["data"]), a=["job"]) == {"c": ["near"]}


async def test_nobody_is_evicted_in_a_cycle_whose_sample_missed_a_free_node(serve):
    residents = [pod("web", WEB, node="refused", priority=500), pod("old", node="full", cpu=4)]
    verbs = await serve(*map(node, ["refused", "full", "free"]), *residents)
    picky = urgent(apart=[term(WEB)])
    assert await verbs.passing(picky, ["refused"]) == []
    assert await verbs.preempt(picky, full=["old"]) == {}
    assert await verbs.preempt(picky, full=["old"]) == {"full": ["old"]}, "this cycle had no filter call"


@pytest.mark.parametrize(
    ("annotations", "scheduled", "priority", "evicted"),
    [
        ({"toleration-seconds": "-1"}, "2020", 11, True),
        ({"minimum-preemptable-priority": "100", "toleration-seconds": "-1"}, "2020", 99, False),
        ({"minimum-preemptable-priority": "100", "toleration-seconds": "-1"}, "2020", 100, True),
        ({"minimum-preemptable-priority": "100", "toleration-seconds": "60"}, "2020", 99, True),
        ({"minimum-preemptable-priority": "100", "toleration-seconds": "60"}, "2999", 99, False),
        ({"minimum-preemptable-priority": "100"}, "2020", 99, True),
        ({"minimum-preemptable-priority": "100"}, None, 99, False),
        ({"minimum-preemptable-priority": "100", "toleration-seconds": "ever"}, None, 99, True),
        ({"minimum-preemptable-priority": "2147483647", "toleration-seconds": "-1"}, None, 2 * 10**9, True),
    ],
)
async def test_preemption_toleration(serve, annotations, scheduled, priority, evicted):
    guarded = priority_class("guarded", 10, annotations={TOLERATION + k: v for k, v in annotations.items()})
    condition = {
        "type": "PodScheduled",
        "status": "True",
        "lastTransitionTime": f"{scheduled}-01-01T00:00:00Z",
    }
    status = scheduled and {"conditions": [condition]}
    victim = pod("db", node="a", cpu=4, priority=10, priorityClassName="guarded", status=status)
    verbs = await serve(node("a"), guarded, victim)
    assert bool(await verbs.preempt(urgent(priority=priority), a=["db"])) == evicted


async def test_violations_are_counted_and_only_strict_forbids_them(serve):
    objects = [node("a"), budget(1), *(pod(f"web-{index}", WEB, node="a", cpu=2) for index in range(2))]
    verbs = await serve(*objects)
    assert await verbs.preempt(urgent(cpu=4), a=["web-0", "web-1"])
    assert verbs.violations == {"a": 1}
    verbs = await serve(*objects, **STRICT)
    assert not await verbs.preempt(urgent(cpu=4), a=["web-0", "web-1"])
    assert await verbs.preempt(urgent(cpu=4, priority=2 * 10**9), a=["web-0", "web-1"])


@pytest.mark.parametrize(
    ("written", "generation", "evicted"),
    [
        (budget(0, {}), 0, False),
        (budget(0, disruptedPods={"web": "2026-01-01T00:00:00Z"}), 0, True),
        (budget(1, observedGeneration=2), 2, True),
        (budget(1, observedGeneration=1), 2, False),
    ],
)
async def test_strict_reads_a_budget_as_the_eviction_api_does(serve, written, generation, evicted):
    written["metadata"]["generation"] = generation
    verbs = await serve(node("a"), written, pod("web", WEB, node="a", cpu=4), **STRICT)
    assert bool(await verbs.preempt(urgent(), a=["web"])) == evicted


async def test_strict_takes_an_unready_pod_whose_budget_always_allows_that(serve):
    lenient = budget(0)
    lenient["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    verbs = await serve(node("a"), lenient, pod("web", WEB, node="a", cpu=4), **STRICT)
    assert (await verbs.preempt(urgent(), a=["web"]), verbs.cluster.debits) == ({"a": ["web"]}, {})


async def test_strict_spares_a_pod_under_two_budgets(serve):
    budgets = budget(5), disruption_budget("all", WEB, status={"disruptionsAllowed": 5})
    objects = node("a"), *budgets, pod("web", WEB, node="a", cpu=2), pod("job", node="a", cpu=2, priority=1)
    assert await (await serve(*objects)).preempt(urgent(), a=["web"]) == {"a": ["web"]}
    assert await (await serve(*objects, **STRICT)).preempt(urgent(), a=["web"]) == {"a": ["job"]}


async def test_a_set_within_the_budget_is_found_where_stocks_order_misses_it(serve):
    sizes = {"small-1": (1, 3), "large": (2, 2), "small-2": (1, 1)}
    residents = [pod(name, WEB, node="a", cpu=cpu, priority=rank) for name, (cpu, rank) in sizes.items()]
    verbs = await serve(node("a"), budget(1), *residents, **STRICT)
    assert await verbs.preempt(urgent(), a=["small-1", "small-2"]) == {"a": ["large"]}


async def test_a_budget_is_debited_until_its_status_has_caught_up(serve):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    replicas = [pod(f"web-{name}", WEB, node=name, cpu=4, status=ready) for name in "abc"]
    verbs = await serve(*map(node, "abc"), *replicas, budget(1, currentHealthy=3), **STRICT)
    offers = {name: [f"web-{name}"] for name in "abc"}
    assert await verbs.preempt(urgent("first"), **offers) == {"a": ["web-a"]}
    assert await verbs.preempt(urgent("first"), **offers) == {"a": ["web-a"]}, "a retry is not charged twice"
    assert await verbs.preempt(urgent("first"), b=["web-b"]) == {"a": ["web-a"]}, "nor gets a second victim"
    assert await verbs.preempt(urgent("second"), **offers) == {}
    verbs.cluster.delete(PODS, "default/web-a")
    put(verbs.cluster, pod("first", node="a", cpu=4, priority=100), budget(1, version="2", currentHealthy=3))
    assert await verbs.preempt(urgent("second"), b=["web-b"]) == {}, "this status predates the eviction"
    put(verbs.cluster, budget(1, version="3", currentHealthy=2))
    assert await verbs.preempt(urgent("second"), b=["web-b"]) == {"b": ["web-b"]}
