"""`report` as text. The first screen has the answer, and what to look at first."""

from collections import Counter
from collections.abc import Iterator

from extender.explain.answer import Answer
from extender.explain.report.finding import Check, Finding, Severity
from extender.explain.report.sweep import Report
from extender.render.phrases import command_line, fixes_of, verdict_of, what_was_tried, where_else
from extender.render.text.capacity import use_lines
from extender.render.text.lines import BAD, CAUTION, GOOD, Line
from extender.util.text import counted

MAX_FINDINGS, MAX_CAUSES = 50, 8


def report_text(report: Report) -> Iterator[Line]:
    if report.answer is not Answer.UNKNOWN:  # the doubts have had the first line
        yield Line(verdict_of(report), GOOD if report.answer is Answer.YES else BAD, bold=True)
    yield Line(what_was_tried(report))
    yield from (Line(f"{note}.", CAUTION) for note in report.notes)
    if not (new := report.new):
        return
    yield Line()
    for check in Check:
        counts = Counter(each.severity for each in new if each.check is check)
        found = ", ".join(
            f"{counts[each]:,} {each.name.lower()}" for each in reversed(Severity) if counts[each]
        )
        yield Line(f"  {check:<9}{found or 'none'}")
    for finding in new[:MAX_FINDINGS]:
        yield from _finding(finding)
    if len(new) > MAX_FINDINGS:
        yield from (
            Line(),
            Line(f"And {counted(len(new) - MAX_FINDINGS, 'more finding')}; -o json lists all."),
        )
    if report.pending:
        yield from (Line(), Line("Pending pods:", bold=True))
        yield from (
            Line(f"  {counted(count, 'pod')}: {'each' if count > 1 else 'it'} {cause}")
            for cause, count in report.pending[:MAX_CAUSES]
        )
    yield from (Line(), Line("Requested, of what is allocatable:", bold=True))
    yield from use_lines(report.use, bars=False)


def _finding(finding: Finding) -> Iterator[Line]:
    yield Line()
    colour = BAD if finding.severity >= Severity.HIGH else None
    yield Line(f"[{finding.severity.name.lower()}] {finding.subject} {finding.message}", colour, bold=True)
    if places := where_else(finding):
        yield Line(f"  Shown by {places}")
    yield from (Line(f"  Fix: {each}") for each in fixes_of(finding))
    yield Line(f"  See: {command_line(finding)}")
