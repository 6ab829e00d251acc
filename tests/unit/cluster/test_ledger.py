"""The eviction API's rules, the same by a budget's status and by counting its pods."""

import pytest
from msgspec.structs import replace

from extender.cluster.debits import Debit
from extender.cluster.ledger import Ledger, RecountingLedger
from extender.cluster.overlay import Overlay
from extender.scheduling.preemption.budgets import StockLedger
from tests.lab.objects import deployment, disruption_budget, node, running
from tests.lab.records import cluster_of

WEB = {"app": "web"}
BOTH = pytest.mark.parametrize(
    "ledger_of", [Ledger, lambda view: RecountingLedger(view, view)], ids=["by status", "recounting"]
)


def budget(needs, healthy, *, name="web", disrupted=(), **spec):
    """With the status that its controller would write."""
    status = {"expectedPods": 3, "desiredHealthy": needs, "currentHealthy": healthy}
    status["disruptionsAllowed"] = max(healthy - needs, 0)
    status["disruptedPods"] = {f"web-5d8-{index}": "2026-01-01T00:00:00Z" for index in disrupted}
    return disruption_budget(name, WEB, minAvailable=needs, status=status, **spec)


def web(*budgets, first=None):
    """A cluster, and its three replicas. `first` is the status of the first; the others are ready."""
    replicas = running(deployment("web", 3), "a", "a", "a")
    replicas[0]["status"] = first or replicas[0]["status"]
    cluster = cluster_of(node("a"), *replicas, *budgets)
    return cluster, list(cluster.pods.values())


def blocking(ledger, pod):
    return [standing.budget.key.removeprefix("default/") for standing in ledger.obstacles(pod)]


@BOTH
@pytest.mark.parametrize(
    ("written", "blocked"),
    [
        (budget(2, 2), []),
        (budget(3, 2), ["web"]),
        (budget(3, 2, unhealthyPodEvictionPolicy="AlwaysAllow"), []),
    ],
    ids=["met", "not met", "AlwaysAllow"],
)
def test_an_unready_pod_goes_if_its_budget_is_met_or_always_allows_it(ledger_of, written, blocked):
    cluster, (unready, ready, _) = web(written, first={"phase": "Running"})
    ledger = ledger_of(cluster)
    assert (blocking(ledger, unready), blocking(ledger, ready)) == (blocked, ["web"])
    assert len(ledger.debits([unready], ready, 0)) == len(ledger.overdrafts([unready])) == len(blocked)


@BOTH
def test_a_pod_under_two_budgets_stays_whatever_they_allow_unless_it_has_not_started(ledger_of):
    cluster, (starting, ready, _) = web(budget(0, 2), budget(0, 2, name="all"), first={"phase": "Pending"})
    ledger = ledger_of(cluster)
    assert (blocking(ledger, starting), blocking(ledger, ready)) == ([], ["all", "web"])
    assert list(ledger.overdrafts([starting, ready])) == [ready]


@BOTH
def test_a_debit_uses_the_allowance_up(ledger_of):
    cluster, (victim, other, _) = web(budget(2, 3))
    debited = Overlay(cluster)
    debited.add_debits([Debit("default/web", victim, "urgent", "", 0)])
    assert (blocking(ledger_of(cluster), other), blocking(ledger_of(debited), other)) == ([], ["web"])


@BOTH
def test_a_disrupted_pod_is_not_healthy_and_is_not_charged_again(ledger_of):
    cluster, (disrupted, other, _) = web(budget(2, 2, disrupted=[0]))
    ledger = ledger_of(cluster)
    assert (blocking(ledger, disrupted), blocking(ledger, other)) == ([], ["web"])


@pytest.mark.parametrize("granted_by", ["status", "debit"])
def test_a_granted_eviction_is_paid_back_when_the_replacement_is_ready(granted_by):
    cluster, (victim, other, _) = web(budget(2, 2, disrupted=[0]) if granted_by == "status" else budget(2, 3))
    if granted_by == "debit":
        cluster.debits.add([Debit("default/web", victim, "urgent", "", 0)])
    what_if = Overlay(cluster)
    ledger = RecountingLedger(cluster, what_if)
    assert (blocking(ledger, victim), blocking(ledger, other)) == ([], ["web"])
    what_if.remove(victim)
    assert blocking(ledger, other) == ["web"]
    what_if.add(replacement := replace(victim, node="a"))
    assert blocking(ledger, other) == []
    what_if.remove(other)
    assert blocking(ledger, replacement) == ["web"]


def test_stock_preemption_knows_neither_always_allow_nor_overlaps_nor_debits():
    lenient = budget(3, 2, unhealthyPodEvictionPolicy="AlwaysAllow")
    cluster, (starting, _, _) = web(lenient, first={"phase": "Pending"})
    assert list(StockLedger(cluster).overdrafts([starting])) == [starting]
    cluster, (first, second, third) = web(budget(2, 3), budget(0, 3, name="all"))
    cluster.debits.add([Debit("default/web", third, "urgent", "", 0)])
    assert list(StockLedger(cluster).overdrafts([first, second])) == [second]
