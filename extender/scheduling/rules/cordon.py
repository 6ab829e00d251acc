"""Nodes marked unschedulable."""

from collections.abc import Iterable, Sequence

from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.toleration import Taint, untolerated
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Rule

NAME = "unschedulable"
CORDONED = Refusal(NAME, "node(s) were unschedulable")

CORDON_TAINT = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Cordon(Rule):
    names = (NAME,)
    audited = Audited.NEVER
    scheduler_says = (CORDONED.message,)
    cache_key = ()

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return untolerated([CORDON_TAINT], cycle.runtime.tolerations)

    def refused(self, names: Sequence[str]) -> Refused:
        nodes = self.view.nodes
        yield CORDONED, [name for name in names if nodes[name].cordoned]

    def reasons(self, node: Node) -> Iterable[Reason]:
        yield Reason(NAME, "cordoned")


def tolerates_cordon(pod: Pod) -> bool:
    return not untolerated((CORDON_TAINT,), pod.spec.tolerations)
