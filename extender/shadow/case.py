"""A case is a scheduler's decision that looks wrong. It stays open until every watch has caught up."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.wake_index import WaitingPods
from extender.shadow.history import History

SETTLE = 2.0
"""Seconds to wait for the bindings and nominations that a scheduler has decided and not yet written."""


class Decision(enum.StrEnum):
    BINDING = "binding"
    UNSCHEDULABLE = "unschedulable"
    VICTIM = "victim"


class Outcome(enum.StrEnum):
    AGREED = "agreed"
    DISAGREED = "disagreed"
    UNCHECKED = "unchecked"
    """It rests on something that we do not model or may not read."""
    GAP = "gap"
    """The watch did not show all that led to it."""
    RACED = "raced"
    """The cluster changed around it, so the scheduler may have seen something else."""


FINDINGS = {
    Decision.BINDING: "wouldRefuse",
    Decision.UNSCHEDULABLE: "wouldPlace",
    Decision.VICTIM: "wouldSpare",
}


class Finding(NamedTuple):
    decision: Decision
    pod: Pod
    node: str
    rule: str | None
    message: str
    others: Sequence[Pod] = ()


@dataclass
class Scene:
    """What a case is judged on."""

    view: View
    settings: Settings
    history: History
    chooser: NodeChooser
    waiting: WaitingPods
    """The pods that we agreed fit nowhere, until a change could help them."""
    pending_since: dict[str, float] = field(default_factory=dict)
    """By UID, when each pending pod was first seen."""
    victims: list[tuple[float, Pod]] = field(default_factory=list)
    """The recent victims of preemption, each with when it was seen."""


class Case(ABC):
    decision: ClassVar[Decision]

    def __init__(self, pod: Pod, scene: Scene, now: float) -> None:
        self.pod, self.scene, self.opened = pod, scene, now
        self.due = now + SETTLE
        self.is_second_look = False
        """The scheduler made no new decision, so the case is counted only if it ends in a finding."""

    @abstractmethod
    def close(self, now: float) -> Finding | Outcome | None:
        """Judge the case. None means that it needs more time, and has set a later `due`."""
