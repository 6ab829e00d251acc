"""What a sweep finds. A finding is about a workload or a budget, however many nodes show it."""

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from extender.explain.answer import Answer
from extender.explain.changes import ClusterChange, Fix
from extender.model.shape import ObjectName


class Check(enum.StrEnum):
    DRAIN = "drain"
    OUTAGE = "outage"
    ROLLOUT = "rollout"
    AUDIT = "audit"
    PENDING = "pending"


class Severity(enum.IntEnum):
    """Baselines store these by name."""

    UNKNOWN = 0
    LOW = 1
    """Nothing stops, but something is not as it was asked for."""
    MEDIUM = 2
    """A change hangs, or some replicas stay down."""
    HIGH = 3
    """All replicas go down."""
    CRITICAL = 4
    """They do not come back, or none runs now."""


@dataclass(eq=False)
class Finding:
    check: Check
    subject: ObjectName
    severity: Severity
    message: str
    """It follows the subject."""
    command: list[str]
    """The arguments of the command that shows it in full."""
    rule: str = ""
    nodes: list[str] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    """The nodes and zones whose drain or loss shows it."""
    workloads: set[ObjectName] = field(default_factory=set)
    """Those that it concerns, if its subject is a budget."""
    fixes: list[ClusterChange | Fix] = field(default_factory=list)
    find_fixes: Callable[[], Iterable[ClusterChange | Fix]] | None = None
    is_known: bool = False
    """The baseline has it, and no less severe."""

    @property
    def answer(self) -> Answer:
        return Answer.UNKNOWN if self.severity is Severity.UNKNOWN else Answer.NO

    @property
    def identity(self) -> str:
        """It names no pod or node, so it outlasts them. Baselines store it."""
        return "/".join(filter(None, (self.check, self.subject.kind, self.subject.key, self.rule)))

    @property
    def namespace(self) -> str:
        return self.subject.key.partition("/")[0]


class Findings:
    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}

    def __iter__(self) -> Iterator[Finding]:
        """The worst first."""
        checks = list(Check)
        return iter(
            sorted(self._found.values(), key=lambda f: (-f.severity, checks.index(f.check), f.identity))
        )

    def is_sure_of(self, finding: Finding) -> bool:
        known = self._found.get(finding.identity)
        return known is not None and known.answer is Answer.NO

    def add(self, finding: Finding) -> None:
        """Of those with one identity, the worst speaks for all."""
        known = self._found.setdefault(finding.identity, finding)
        if known is finding:
            return
        worse, other = (finding, known) if finding.severity > known.severity else (known, finding)
        if other.answer is worse.answer:
            worse.nodes += other.nodes
            worse.zones += other.zones
            worse.workloads |= other.workloads
        self._found[finding.identity] = worse
