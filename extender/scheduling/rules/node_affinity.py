"""The pod's node selector and required node affinity."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.config import Settings
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.selector import has_labels, unmet_labels
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Rule, Violation

SELECTOR, AFFINITY = "nodeSelector", "nodeAffinity"
WRONG_LABELS = Refusal(SELECTOR, "node(s) didn't match the pod's node selector")
WRONG_AFFINITY = Refusal(AFFINITY, "node(s) didn't match the pod's required node affinity")


class NodeAffinity(Rule):
    names = (SELECTOR, AFFINITY)
    audited = Audited.AS_DRIFT
    checked_by_kubelet = True
    scheduler_says = (
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    )

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._selector, self._affinity = self.pod.spec.node_selector, self.pod.spec.node_affinity
        self.cache_key = frozenset(self._selector.items()), self._affinity

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return cycle.pod.spec.node_selector or cycle.pod.spec.node_affinity

    @classmethod
    def audit(cls, running: Sequence[Pod], view: View, settings: Settings) -> Iterator[Violation]:
        for pod in running:
            for wanted, has in unmet_labels(view.nodes[pod.node].labels, pod.spec.node_selector):
                yield Violation(pod, SELECTOR, f"selects {wanted}, but {pod.node} {has}")
            if (affinity := pod.spec.node_affinity) and not view.topology.selected(affinity, {pod.node}):
                yield Violation(pod, AFFINITY, f"needs a node with {affinity}, and {pod.node} is not one")

    @staticmethod
    def node_filters(cycle: Cycle) -> Iterable[NodeFilter]:
        affinity = cycle.pod.spec.node_affinity
        return [NodeFilter(affinity=affinity)] if affinity else ()

    def refused(self, names: Sequence[str]) -> Refused:
        nodes = self.view.nodes
        if self._selector:
            yield WRONG_LABELS, [name for name in names if not has_labels(nodes[name].labels, self._selector)]
        if self._affinity:
            yield WRONG_AFFINITY, set(names).difference(self._matching())

    def reasons(self, node: Node) -> Iterable[Reason]:
        for key, wanted in self._selector.items():
            if node.labels.get(key) != wanted:
                has = f"has {key}={node.labels[key]}" if key in node.labels else ""
                yield Reason(SELECTOR, f"its node selector needs {key}={wanted}", has)
        if self._affinity and node.key not in self._matching():
            yield self._wrong_affinity

    def _matching(self) -> Mapping[str, Node]:
        return self.view.node_sets.get(NodeFilter(affinity=self._affinity)).nodes

    @cached_property
    def _wrong_affinity(self) -> Reason:
        return Reason(AFFINITY, f"its node affinity needs {self._affinity}")
