"""The node selector of a pod's RuntimeClass as it is now. Stock merges it once, at creation."""

from collections.abc import Iterable, Sequence
from typing import Self

from extender.cluster.view import View
from extender.model.kinds import RUNTIME_CLASSES, AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import has_labels
from extender.scheduling.rule import Cycle, Enforced, Reason, Refusal, Refused, Rule
from extender.scheduling.triggers import Edit, Trigger

NAME = "runtimeClass"


class LiveRuntimeClass(Rule):
    names = (NAME,)
    enforced = Enforced.ALWAYS

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._runtime = runtime = cycle.runtime
        self._mismatch = f"didn't match the node selector of {runtime.whose}"
        self.cache_key = self._mismatch, frozenset(runtime.node_selector.items())
        if runtime.problem:
            self.everywhere = Refusal(NAME, f"node(s) were refused: {runtime.problem}")

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        return cls(cycle) if cycle.runtime.name else None

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        return [RUNTIME_CLASSES] if pod.spec.runtime_class else ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        return [Edit(RUNTIME_CLASSES, cycle.pod.spec.runtime_class)] if cycle.pod.spec.runtime_class else ()

    def refused(self, names: Sequence[str]) -> Refused:
        nodes, wanted = self.view.nodes, self._runtime.node_selector
        yield (
            Refusal(NAME, f"node(s) {self._mismatch}"),
            [name for name in names if not has_labels(nodes[name].labels, wanted)],
        )

    def reasons(self, node: Node) -> Iterable[Reason]:
        yield Reason(NAME, self._runtime.problem or self._mismatch)
