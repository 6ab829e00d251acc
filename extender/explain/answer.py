"""What the results of all commands have in common."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field

from extender.model.kinds import AnyKind


class Answer(enum.Enum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"

    @staticmethod
    def of(yes: bool) -> "Answer":
        return Answer.YES if yes else Answer.NO


@dataclass
class CommandResult:
    answer: Answer
    doubts: list[str] = field(default_factory=list, kw_only=True)
    """Why the answer is unknown. Each can follow "Cannot tell: "."""
    depends_on: set[AnyKind] = field(default_factory=set, kw_only=True)
    """The kinds that a yes rests on. May be left empty if all kinds were read."""
    no_depends_on: set[AnyKind] = field(default_factory=set, kw_only=True)
    """The unread kinds that might turn a no into a yes."""
    mentions: set[AnyKind] = field(default_factory=set, kw_only=True)
    """The unread kinds that it would say more with, though the answer stands."""
    notices: list[str] = field(default_factory=list, kw_only=True)
    """The warnings that go to standard error, whatever the format."""

    def doubt(self, causes: Iterable[str]) -> None:
        """Any cause turns a yes into unknown. A no stays a no."""
        if self.answer is not Answer.NO and (new := [each for each in causes if each not in self.doubts]):
            self.answer, self.doubts = Answer.UNKNOWN, [*self.doubts, *dict.fromkeys(new)]

    def doubt_the_no(self, causes: Iterable[str]) -> None:
        """For when every failure rests on one of these."""
        self.answer = Answer.UNKNOWN
        self.doubt(causes)
