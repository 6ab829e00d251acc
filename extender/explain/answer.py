"""What the results of all commands have in common."""

import enum
from dataclasses import dataclass, field

from extender.model.kinds import AnyKind


class Answer(enum.Enum):
    YES = "yes"
    NO = "no"

    @staticmethod
    def of(yes: bool) -> "Answer":
        return Answer.YES if yes else Answer.NO


@dataclass
class CommandResult:
    answer: Answer
    depends_on: set[AnyKind] = field(default_factory=set, kw_only=True)
    """The user is warned if one of these kinds was not read. May be left empty if all kinds were."""
    notices: list[str] = field(default_factory=list, kw_only=True)
    """The warnings that go to standard error, whatever the format."""
