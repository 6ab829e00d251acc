import pytest

from tests.lab.command_line import answer, first_line
from tests.lab.objects import (
    ZONE,
    deployment,
    disruption_budget,
    expression,
    node,
    node_affinity,
    pod,
    running,
    spread,
)

WEB = {"app": "web"}
NODES = node("a", zone="a"), node("b", zone="b")
PAIR = running(deployment("web", 2), "a", "b")


def spreading(*nodes, **fields):
    return running(deployment("web", 9, topologySpreadConstraints=[spread(WEB, **fields)]), *nodes)


@pytest.mark.parametrize(
    ("objects", "rule", "words"),
    [
        (spreading(*"aaab"), "topologySpread", f"has a skew of 2 by {ZONE}"),
        (spreading(*"aabb", minDomains=3), "topologySpread", "and the emptiest domain 0"),
        ([pod("p", node="a", nodeSelector={ZONE: "b"})], "nodeSelector", f"but a has {ZONE}=a"),
        (
            [pod("p", node="a", affinity=node_affinity([expression("ssd", "Exists")]))],
            "nodeAffinity",
            "a is not one",
        ),
        ([*PAIR, disruption_budget("web", WEB, minAvailable=2)], "disruptionBudget", "needs 2 of 2 pods"),
        ([*PAIR, disruption_budget("web", WEB, maxUnavailable="0%")], "disruptionBudget", "can never allow"),
        (
            [*PAIR, *(disruption_budget(name, WEB, minAvailable=1) for name in "xy")],
            "disruptionBudget",
            "two budgets",
        ),
    ],
)
def test_drift_is_reported_and_fails_only_on_request(snapshot, objects, rule, words):
    cluster = snapshot(*NODES, *objects)
    found = answer("audit", *cluster)
    [drift] = found["drift"]
    assert (found["exit"], found["violations"], drift["rule"], words in drift["message"]) == (
        0,
        [],
        rule,
        True,
    )
    status, line = first_line("audit", "--fail-on-drift", *cluster)
    assert (status, line.startswith("There is drift in 1 place")) == (1, True)


@pytest.mark.parametrize(
    "objects",
    [
        spreading(*"aab"),
        spreading(*"aaaa", hard=False),
        [pod("p", node="a", nodeSelector={ZONE: "a"})],
        [*running(deployment("web", 2), "a", None), disruption_budget("web", WEB, minAvailable=1)],
        [disruption_budget("idle", WEB, maxUnavailable=0)],
    ],
)
def test_what_is_no_drift(snapshot, objects):
    found = answer("audit", "--fail-on-drift", *snapshot(*NODES, *objects))
    assert (found["exit"], found["drift"]) == (0, [])
