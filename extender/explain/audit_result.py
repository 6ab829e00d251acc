"""The result of `audit`."""

from dataclasses import dataclass

from extender.cluster.view import View
from extender.config import Settings
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.audit import Violation, audit
from extender.explain.drift import Drift, drift
from extender.model.kinds import PODS


@dataclass
class AuditResult(CommandResult):
    violations: list[Violation]
    drift: list[Drift]
    checked: int


def audit_cluster(view: View, settings: Settings, *, fail_on_drift: bool) -> AuditResult:
    violations, drifted = audit(view, settings), drift(view, settings)
    checked = sum(pod.node in view.nodes and not pod.terminating for pod in view.table(PODS).values())
    answer = Answer.of(not (violations or (drifted and fail_on_drift)))
    kinds = dependence.to_audit(view) if view.unread else set()
    return AuditResult(answer, violations, drifted, checked, depends_on=kinds)
