"""What is wrong now, before anything fails: `audit`, and pods that are pending."""

from collections.abc import Iterator, Sequence

from extender.explain import doubts
from extender.explain.audit import audit
from extender.explain.causes import Group
from extender.explain.outlooks import hope_for
from extender.explain.report.census import Census
from extender.explain.report.finding import Check, Finding, Severity
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.scheduling.rule import Audited
from extender.simulate.pools.offers import Grows
from extender.simulate.world import StartingPoint
from extender.util.text import counted


def broken_rules(census: Census, start: StartingPoint) -> Iterator[Finding]:
    """Budgets that allow nothing are left to the drains that they block."""
    for level, severity in ((Audited.AS_VIOLATION, Severity.MEDIUM), (Audited.AS_DRIFT, Severity.LOW)):
        flags = ["--fail-on-drift"] * (level is Audited.AS_DRIFT)
        for each in audit(start.view, start.settings, level):
            pod, message = each.pod, each.message
            message = message if each.of_workload else f"breaks a rule: {pod.key} on {pod.node} {message}"
            yield Finding(
                Check.AUDIT, census.workload_of(pod), severity, message, ["audit", *flags], each.rule
            )


def stuck_pods(groups: Sequence[Group], census: Census, start: StartingPoint) -> Iterator[Finding]:
    """Not those that fit, or for which a node should come."""
    for group in groups:
        if (group.fits and group.is_sure) or group.outlook.grows is Grows.YES:
            continue
        by_workload: dict[ObjectName, list[Pod]] = {}
        for attempt in group.attempts:
            by_workload.setdefault(census.workload_of(attempt.pod), []).append(attempt.pod)
        excuse = doubts.about_stuck(group.attempts[0], start.view, start.settings)
        for name, (first, *others) in by_workload.items():
            severity = Severity.MEDIUM if census.replicas(name) else Severity.CRITICAL
            severity = Severity.UNKNOWN if group.fits or excuse else severity
            message = f"has {counted(len(others) + 1, 'pending pod')}: {first.key} {group.cause}"
            message += f", though {hope}" if (hope := hope_for(first, group.outlook)) else ""
            yield Finding(Check.PENDING, name, severity, message, ["explain", first.key])
