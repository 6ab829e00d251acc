"""The result of `audit`."""

from dataclasses import dataclass

from extender.cluster.view import View
from extender.config import Settings
from extender.explain import dependence
from extender.explain.answer import Answer, CommandResult
from extender.explain.audit import audit, running_pods
from extender.explain.drift import Drift, drift
from extender.scheduling.rule import Violation


@dataclass
class AuditResult(CommandResult):
    violations: list[Violation]
    drift: list[Drift]
    checked: int
    fails_on_drift: bool


def audit_cluster(view: View, settings: Settings, *, fail_on_drift: bool) -> AuditResult:
    violations, drifted = audit(view, settings), drift(view, settings)
    checked = len(running_pods(view))
    answer = Answer.of(not (violations or (drifted and fail_on_drift)))
    kinds = dependence.to_audit(view) if view.unread else set()
    return AuditResult(answer, violations, drifted, checked, fail_on_drift, depends_on=kinds)
