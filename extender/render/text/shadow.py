"""`shadow` as text: a line for each finding, and a summary at the end."""

from collections.abc import Iterator

from extender.render.text.lines import BAD, GOOD, MAX_OTHERS, Line
from extender.shadow.case import Decision, Finding, Outcome
from extender.shadow.summary import ShadowResult
from extender.util.text import counted, listed

_NOUNS = {Decision.BINDING: "binding", Decision.UNSCHEDULABLE: "unschedulable pod", Decision.VICTIM: "victim"}
_VERBS = {Decision.BINDING: "refuse", Decision.UNSCHEDULABLE: "place", Decision.VICTIM: "spare"}
_NOT_JUDGED = {
    Outcome.UNCHECKED: "rested on something that we do not check",
    Outcome.GAP: "happened while our watch was interrupted",
    Outcome.RACED: "happened during other changes that could explain them",
}


def finding_line(finding: Finding) -> Line:
    others = listed([other.key for other in finding.others], MAX_OTHERS)
    whose = "preempted by" if finding.decision is Decision.VICTIM else "see"
    what = f"{_VERBS[finding.decision]} {finding.pod.key} on {finding.node}"
    return Line(f"We would {what}: {finding.message}{f'; {whose} {others}' if others else ''}", BAD)


def shadow_text(result: ShadowResult) -> Iterator[Line]:
    counts = result.counts
    total = {outcome: sum(counts[decision, outcome] for decision in Decision) for outcome in Outcome}
    checked = {each: counts[each, Outcome.AGREED] + counts[each, Outcome.DISAGREED] for each in Decision}
    kinds = ", ".join(counted(checked[each], noun) for each, noun in _NOUNS.items())
    disagreed = total[Outcome.DISAGREED]
    verdict = f"disagreed with {f'{disagreed:,}' if disagreed else 'none'}"
    headline = f"Checked {counted(sum(checked.values()), 'decision')} and {verdict}: {kinds}."
    yield Line(headline, BAD if disagreed else GOOD, bold=True)
    if skipped := [f"{total[each]:,} {why}" for each, why in _NOT_JUDGED.items() if total[each]]:
        yield Line(f"Not judged: {', '.join(skipped)}.")
