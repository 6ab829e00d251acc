"""The result of `shadow`. Its findings are reported one by one while it runs."""

from collections import Counter
from dataclasses import dataclass

from extender.explain.answer import Answer, CommandResult
from extender.shadow.case import Decision, Outcome


@dataclass
class ShadowResult(CommandResult):
    counts: Counter[tuple[Decision, Outcome]]


def summarize(counts: Counter[tuple[Decision, Outcome]]) -> ShadowResult:
    return ShadowResult(Answer.of(not any(counts[each, Outcome.DISAGREED] for each in Decision)), counts)
