"""Running pods whose required rules no longer hold. Kubernetes checks them only when it schedules."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from extender.cluster.index.match_counts import count_by_keys
from extender.cluster.index.query import AllOf
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import RUNTIME_CLASSES
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.neighbours import MAX_NAMED, Neighbours
from extender.scheduling.rules import runtime_class
from extender.scheduling.rules.pod_affinity import AFFINITY, ANTI_AFFINITY, companions_query


class Violation(NamedTuple):
    pod: Pod
    rule: str
    message: str
    others: list[Pod]
    """The pods that the term selects: too near for anti-affinity, too far for affinity."""


def audit(view: View, settings: Settings) -> list[Violation]:
    auditor = _Auditor(view, settings)
    violations = [
        violation
        for node in view.nodes.values()
        for pod in view.residents(node.key).values()
        if not pod.terminating
        for violation in auditor.violations(pod, node)
    ]
    return sorted(violations, key=lambda violation: violation.pod.key)


class _Auditor:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        self._classes = view.table(RUNTIME_CLASSES) if settings.runtime_classes.live else {}
        self._neighbours = Neighbours(view)
        self._counts = cache(partial(count_by_keys, view.matches, view.topology))
        self._anywhere = cache(self._matching_anywhere)

    def violations(self, pod: Pod, node: Node) -> Iterator[Violation]:
        if pod.spec.anti_affinity:
            yield from self._too_near(pod, node)
        if pod.spec.affinity:
            yield from self._too_far(pod, node)
        if pod.spec.runtime_class:
            yield from self._wrong_runtime(pod, node)

    def _too_near(self, pod: Pod, node: Node) -> Iterator[Violation]:
        for term in dict.fromkeys(pod.spec.anti_affinity):
            key = term.topology_key
            if key not in node.labels:
                continue
            if others := _besides(pod, self._neighbours.matching((term.selector,), key, node.labels[key])):
                shunned = term.selector.describe(pod.namespace)
                message = f"must keep away from {shunned}, but shares {key}={node.labels[key]} with some"
                yield Violation(pod, ANTI_AFFINITY, message, others)

    def _too_far(self, pod: Pod, node: Node) -> Iterator[Violation]:
        query = companions_query(pod)
        keys = tuple(dict.fromkeys(term.topology_key for term in pod.spec.affinity))
        counts = self._counts(query, keys)
        itself = all(self._view.namespaces.selects(each, pod) for each in query)
        lonely = [
            key for key in keys if key not in node.labels or counts[key].get(node.labels[key], 0) <= itself
        ]
        if not lonely:
            return
        others = _besides(pod, self._anywhere(query, keys))
        if itself and not others:  # the only member of its group may be in any domain
            lonely = [key for key in lonely if key not in node.labels]
        wanted = " and ".join(selector.describe(pod.namespace) for selector in query)
        for key in lonely[:MAX_NAMED]:
            if key in node.labels:
                problem, elsewhere = f"{key}={node.labels[key]} has none", others
            else:
                problem, elsewhere = f"its node has no label {key}", []
            yield Violation(pod, AFFINITY, f"must be near {wanted}, but {problem}", elsewhere)

    def _matching_anywhere(self, query: AllOf, keys: tuple[str, ...]) -> list[Pod]:
        nodes = self._view.nodes
        pods = self._view.matches.matching(query)
        counted = (pod for pod in pods if not nodes[pod.node].labels.keys().isdisjoint(keys))
        return sorted(counted, key=lambda pod: pod.key)[: MAX_NAMED + 1]

    def _wrong_runtime(self, pod: Pod, node: Node) -> Iterator[Violation]:
        name = pod.spec.runtime_class
        # Without the class, what was merged into the pod is all that is known of it.
        selector = self._classes[name].node_selector if name in self._classes else pod.spec.node_selector
        for key, wanted in selector.items():
            if node.labels.get(key) != wanted:
                has = f"has {key}={node.labels[key]}" if key in node.labels else f"has no label {key}"
                message = f"needs {key}={wanted} for RuntimeClass {name}, but node {node.key} {has}"
                yield Violation(pod, runtime_class.NAME, message, [])


def _besides(pod: Pod, pods: list[Pod]) -> list[Pod]:
    return [other for other in pods if other is not pod][:MAX_NAMED]
