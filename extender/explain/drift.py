"""What `audit` reports without failing: rules that are audited as drift, and budgets that allow nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.cluster.ledger import RecountingLedger, Standing
from extender.cluster.view import View
from extender.config import Settings
from extender.explain.audit import audit, running_pods
from extender.model.kinds import BUDGETS, PODS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.scheduling.neighbours import first_by_name
from extender.scheduling.rule import Audited, Violation

BUDGET = "disruptionBudget"


class Drift(NamedTuple):
    rule: str
    subject: ObjectName
    message: str
    """It follows the subject."""
    pods: Sequence[Pod]


def drift(view: View, settings: Settings) -> list[Drift]:
    found = [*map(_as_drift, audit(view, settings, Audited.AS_DRIFT)), *_blocking_budgets(view)]
    return sorted(found, key=lambda each: (each.subject, each.message))


def _as_drift(found: Violation) -> Drift:
    if found.of_workload:
        return Drift(found.rule, found.pod.workload, found.message, found.others)
    return Drift(found.rule, ObjectName(PODS.name, found.pod.key), found.message, [found.pod])


def _blocking_budgets(view: View) -> Iterator[Drift]:
    ledger = RecountingLedger(view, view)
    covered: dict[tuple[str, ...], list[Pod]] = {}
    for pod in running_pods(view) if view.table(BUDGETS) else ():
        if budgets := view.budgets_of(pod):
            covered.setdefault(tuple(sorted(each.key for each in budgets)), []).append(pod)
    for (key, *others), pods in covered.items():
        standing, subject = ledger.standing(view.table(BUDGETS)[key]), ObjectName(BUDGETS.name, key)
        if others:
            message = f"shares pods with {', '.join(others)}, and a pod under two budgets cannot be evicted"
            yield Drift(BUDGET, subject, message, first_by_name(pods))
        elif standing.never_allows:
            message = f"can never allow an eviction: it {demand(standing)}"
            yield Drift(BUDGET, subject, message, first_by_name(pods))


def demand(standing: Standing) -> str:
    """Why a budget allows no eviction. It follows the budget's name."""
    if standing.unscalable:
        whom = f"the pod {standing.culprit.key}" if standing.culprit else "pods"
        return f"counts against a number of replicas, and covers {whom}, whose controller has none"
    if not standing.expected:
        return "expects no pods, and so lets none go"
    return f"needs {standing.desired} of {standing.expected} pods healthy, and {standing.healthy} are"
