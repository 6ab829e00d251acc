"""The node selector of a pod's RuntimeClass as it is now. Stock merges it once, at creation."""

from collections.abc import Iterable, Iterator, Sequence

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import RUNTIME_CLASSES, AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import has_labels, unmet_labels
from extender.scheduling.rule import Cycle, Enforced, Reason, Refusal, Refused, Rule, Violation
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

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return cycle.runtime.name

    @classmethod
    def audit(cls, running: Sequence[Pod], view: View, settings: Settings) -> Iterator[Violation]:
        """Also reports an edit that placement ignores because it conflicts with the pod's own selector."""
        classes = view.table(RUNTIME_CLASSES) if settings.runtime_classes.live else {}
        for pod in running:
            if name := pod.spec.runtime_class:
                # Without the class, what was merged into the pod is all that is known of it.
                selector = classes.get(name, pod.spec).node_selector
                for wanted, has in unmet_labels(view.nodes[pod.node].labels, selector):
                    message = f"needs {wanted} for RuntimeClass {name}, but node {pod.node} {has}"
                    yield Violation(pod, NAME, message)

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        return [RUNTIME_CLASSES] if pod.spec.runtime_class else ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        return [Edit(RUNTIME_CLASSES, cycle.pod.spec.runtime_class)] if cycle.pod.spec.runtime_class else ()

    def refused(self, names: Sequence[str]) -> Refused:
        nodes, wanted = self.view.nodes, self._runtime.node_selector
        refusal = Refusal(NAME, f"node(s) {self._mismatch}")
        yield refusal, [name for name in names if not has_labels(nodes[name].labels, wanted)]

    def reasons(self, node: Node) -> Iterable[Reason]:
        yield Reason(NAME, self._runtime.problem or self._mismatch)
