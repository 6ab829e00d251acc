"""What the checks find, and the result of `doctor`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.doctor.advice import Advice
from extender.explain.answer import Answer, CommandResult
from extender.model.kinds import PODS

MAX_NAMES = 3


class Problem(NamedTuple):
    check: str
    """A stable name, for programs."""
    message: str
    fix: str


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def result(self, advice: Advice, installations: Mapping[str, Sequence[str]]) -> "DoctorResult":
        answer = Answer.of(not self.problems)
        return DoctorResult(answer, advice, installations, self, depends_on={PODS}, notices=[*self.warnings])


@dataclass
class DoctorResult(CommandResult):
    advice: Advice
    installations: Mapping[str, Sequence[str]]
    """The scheduler names of each installation, by its title."""
    report: Report
