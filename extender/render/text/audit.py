"""`audit` as text. It knows no rule: each finding brings its own message."""

from collections.abc import Iterator

from extender.explain.audit_result import AuditResult
from extender.explain.drift import BUDGET
from extender.render.phrases import TRY_REBALANCE
from extender.render.text.lines import BAD, CAUTION, GOOD, MAX_OTHERS, Line
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rule import Violation
from extender.util.text import counted, listed


def audit_text(result: AuditResult) -> Iterator[Line]:
    violations, drifted, checked = result.violations, result.drift, result.checked
    pods, drifts = counted(checked, "running pod"), f"There is drift in {counted(len(drifted), 'place')}"
    if violations:
        broken = len({violation.pod for violation in violations})
        yield Line(f"A required rule no longer holds for {broken:,} of {pods}.", BAD, bold=True)
        yield from (Line(), *_violations(violations))
        yield from (Line(), Line(f"{drifts}:", CAUTION, bold=True)) if drifted else ()
    elif drifted:
        yield from (Line(f"{drifts}, though pod affinity holds for {pods}.", CAUTION, bold=True), Line())
    else:
        yield Line(f"Every required rule holds for {pods}.", GOOD, bold=True)
    yield from (Line(f"{each.subject} {each.message}") for each in drifted)
    if violations or any(each.rule != BUDGET for each in drifted):
        yield from (Line(), Line(TRY_REBALANCE))


def _violations(violations: list[Violation]) -> Iterator[Line]:
    for each in violations:
        yield Line(f"{each.pod.key} on {each.pod.node} {each.message}")
        if names := [f"{other.key} on {other.node}" for other in each.others]:
            yield Line(f"  {each.others_are}: {listed(names, MAX_OTHERS, exact=len(names) < MAX_NAMED)}")
