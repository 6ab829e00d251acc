"""Every set of victims is allowed, suffices and has no needless member, judged by really evicting."""

from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from extender.config import parse_settings
from extender.model.pod import parse_pod
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import plan_preemption
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from extender.util.steps import result_of
from tests.lab.objects import ZONE, disruption_budget, node, pod, preferred, selector, term
from tests.lab.records import cluster_of

SETTINGS = parse_settings({"preemption": {"protectNonPreempting": True, "disruptionBudgets": "strict"}})
PRIORITY = 3
NODES = [node("a", zone="x", cpu=6), node("b", zone="x", cpu=6), node("c", zone="y", cpu=6)]

apps = st.sampled_from("pqr").map(lambda app: {"app": app})
terms = st.builds(term, apps, st.sampled_from(["kubernetes.io/hostname", ZONE]))


def sometimes(strategy):
    return st.one_of(st.just([]), st.just([]), strategy.map(lambda one: [one]))


residents = st.fixed_dictionaries(
    {
        "labels": apps,
        "node": st.sampled_from("aaaaabc"),
        "cpu": st.integers(1, 2),
        "priority": st.sampled_from([0, 1, 1, 2, 2, PRIORITY]),
        "preemptionPolicy": st.sampled_from([None, None, None, None, "Never"]),
        "apart": sometimes(terms),
    }
)
spreads = apps.map(lambda labels: {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": selector(labels)})
rules = st.one_of(
    st.fixed_dictionaries({"apart": sometimes(terms), "near": sometimes(terms)}),
    st.fixed_dictionaries({"topologySpreadConstraints": st.tuples(spreads).map(list)}),
    terms.map(lambda one: {"apart": [preferred(one)], "annotations": {MAX_PER_DOMAIN: "2"}}),
)


@settings(max_examples=max(400, settings().max_examples))
@given(
    st.lists(residents, min_size=3, max_size=7),
    apps,
    st.integers(1, 5),
    rules,
    st.dictionaries(st.sampled_from("pq"), st.integers(0, 2)),
)
def test_victims(drawn, labels, cpu, own_rules, allowances):
    pods = {f"p{index}": pod(f"p{index}", **fields) for index, fields in enumerate(drawn)}
    budgets = [
        disruption_budget(a, {"app": a}, status={"disruptionsAllowed": n}) for a, n in allowances.items()
    ]
    preemptor = parse_pod(pod("urgent", labels, cpu=cpu, priority=PRIORITY, **own_rules))

    def fits_without(names):
        cluster = cluster_of(*NODES, *(each for name, each in pods.items() if name not in names))
        return any(Placement.of(preemptor, cluster, SETTINGS).feasible(["a"]))

    def allowed(names):
        specs = [pods[name]["spec"] for name in names]
        spent = Counter(pods[name]["metadata"]["labels"]["app"] for name in names)
        return all(spent[app] <= most for app, most in allowances.items()) and all(
            s["nodeName"] == "a" and s["priority"] < PRIORITY and "preemptionPolicy" not in s for s in specs
        )

    cluster = cluster_of(*NODES, *pods.values(), *budgets)
    found = result_of(plan_preemption(preemptor, cluster, SETTINGS, 0, ["a"])).evictions
    if found:
        victims = [victim.name for victim in found[0].victims]
        assert allowed(victims)
        assert fits_without(victims)
        assert not any(fits_without(set(victims) - {one}) for one in victims)
        priorities = [victim.spec.priority for victim in found[0].victims]
        assert priorities == sorted(priorities, reverse=True)
    elif not own_rules.get("near") and not fits_without([]):
        # Like stock, we give up on a node where affinity rests on a pod that might be a victim.
        sets = (names for size in range(1, len(pods) + 1) for names in combinations(pods, size))
        assert not any(fits_without(names) for names in sets if allowed(names))
