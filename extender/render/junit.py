"""Results as JUnit XML, for CI. A no is a failure, and "cannot tell" is an error."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from extender.explain.answer import Answer, CommandResult
from extender.explain.audit_result import AuditResult
from extender.explain.forecast import Forecast
from extender.explain.report.finding import Check
from extender.explain.report.sweep import Report
from extender.render.phrases import command_line, fixes_of, where_else
from extender.render.text.lines import with_doubts
from extender.render.text.simulate import simulate_text
from extender.util.text import listed, printable

FAILURE, ERROR, SKIPPED = "failure", "error", "skipped"
_OUTCOMES = {Answer.YES: "", Answer.NO: FAILURE, Answer.UNKNOWN: ERROR}


class _Case(NamedTuple):
    name: str
    outcome: str = ""
    lines: Sequence[str] = ()


def report_junit(report: Report) -> str:
    suites: dict[str, list[_Case]] = {check: [] for check in Check}
    for each in report.findings:
        fixes = (f"Fix: {fix}" for fix in fixes_of(each))
        lines = [f"{each.subject} {each.message}", where_else(each), *fixes, f"See: {command_line(each)}"]
        outcome = SKIPPED if each.is_known else _OUTCOMES[each.answer]
        suites[each.check].append(
            _Case(f"{each.subject} {each.rule}".rstrip(), outcome, list(filter(None, lines)))
        )
    told = {f"{each.subject} {each.message}" for each in report.findings}
    return _document(
        "report", {name: cases or [_Case("no finding")] for name, cases in suites.items()}, report, told
    )


def simulate_junit(forecast: Forecast) -> str:
    lines = [line.text for line in with_doubts(forecast.doubts, simulate_text(forecast))]
    name = f"{forecast.subcommand} {listed(forecast.nodes, 3)}".rstrip()
    return _document(
        "simulate", {"simulate": [_Case(name, _OUTCOMES[forecast.answer], lines)]}, forecast, forecast.doubts
    )


def audit_junit(result: AuditResult) -> str:
    broken = [
        _Case(f"{each.pod.key} {each.rule}", FAILURE, [f"{each.pod.key} on {each.pod.node} {each.message}"])
        for each in result.violations
    ]
    drifted = [
        _Case(
            f"{each.subject} {each.rule}",
            FAILURE if result.fails_on_drift else SKIPPED,
            [f"{each.subject} {each.message}"],
        )
        for each in result.drift
    ]
    return _document(
        "audit", {"rules": broken or [_Case("all hold")], "drift": drifted or [_Case("none")]}, result, ()
    )


def _document(title: str, suites: dict[str, list[_Case]], result: CommandResult, told: Iterable[str]) -> str:
    """`told` are the doubts that the cases have already."""
    if untold := sorted(set(result.doubts).difference(told)):
        suites = {**suites, "input": [_Case("is complete", ERROR, untold)]}
    root = Element(
        "testsuites",
        _counts([case for cases in suites.values() for case in cases]),
        name=f"kube-extender {title}",
    )
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", _counts(cases), name=str(name))
        for case in cases:
            element = SubElement(suite, "testcase", classname=f"{title}.{name}", name=printable(case.name))
            if lines := list(map(printable, case.lines)):
                attributes = {"message": lines[0]} if case.outcome else {}
                SubElement(element, case.outcome or "system-out", attributes).text = "\n".join(lines)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}'


def _counts(cases: Sequence[_Case]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    counts = {
        "failures": outcomes.count(FAILURE),
        "errors": outcomes.count(ERROR),
        "skipped": outcomes.count(SKIPPED),
    }
    return {name: str(count) for name, count in {"tests": len(cases), **counts}.items()}
