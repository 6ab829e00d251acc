"""NoSchedule and NoExecute taints, against the tolerations of the pod and its RuntimeClass."""

from collections.abc import Iterable, Sequence

from extender.model.node import Node
from extender.model.toleration import Taint, untolerated
from extender.scheduling.rule import Audited, Cycle, Enforced, Reason, Refusal, Refused, Rule

NAME = "taints"
UNTOLERATED_BY_BOTH = Refusal(NAME, "node(s) had taints that neither the pod nor its RuntimeClass tolerates")


class Taints(Rule):
    names = (NAME,)
    audited = Audited.NEVER
    enforced = Enforced.WITH_RUNTIME_CLASS
    scheduler_says = ("node(s) had untolerated taint",)

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._tolerations = cycle.runtime.tolerations
        self.cache_key = self._tolerations, bool(cycle.runtime.name)
        self.cost = 1 + len(self._tolerations) // 16

    def refused(self, names: Sequence[str]) -> Refused:
        nodes = self.view.nodes
        alike: dict[tuple[Taint, ...], list[str]] = {}
        for name in names:
            if taints := nodes[name].taints:
                alike.setdefault(taints, []).append(name)
        for taints, tainted in alike.items():
            if taint := untolerated(taints, self._tolerations):
                own = Refusal(NAME, f"node(s) had untolerated taint {taint}")
                yield UNTOLERATED_BY_BOTH if self.cycle.runtime.name else own, tainted

    def reasons(self, node: Node) -> Iterable[Reason]:
        return reasons_for(untolerated(node.taints, self._tolerations))

    def bind_refusal(self, node: Node, *, reserved: bool) -> Refusal | None:
        if refusal := self.refusal(node):
            return refusal
        # The kubelet knows only the tolerations that the pod carries.
        if taint := untolerated(node.taints, self.pod.spec.tolerations):
            return Refusal(NAME, f"the pod does not yet carry its RuntimeClass's toleration of {taint}")
        return None

    def kubelet_reasons(self, node: Node) -> Iterable[Reason]:
        evicting = (taint for taint in node.taints if taint.effect == "NoExecute")
        return reasons_for(untolerated(evicting, self.pod.spec.tolerations))


def reasons_for(taint: Taint | None) -> list[Reason]:
    return [Reason(NAME, f"untolerated taint {taint}")] if taint else []
