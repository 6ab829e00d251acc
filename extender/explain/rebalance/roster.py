"""The pods of each workload, and whose rules count which pods. It follows its view."""

from collections.abc import Collection, Iterable, Iterator

from extender.cluster.index.query import selectors_of
from extender.cluster.index.selector_index import SelectorIndex
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.model.spec import Spec
from extender.model.term import PodSelector
from extender.scheduling.registry import RULES
from extender.scheduling.rule import Audited, Cycle

AUDITED = [rule for rule in RULES if rule.audited is not Audited.NEVER]


class Roster:
    def __init__(self, view: View, settings: Settings) -> None:
        self.view, self.settings = view, settings
        self._pods: dict[ObjectName, dict[str, Pod]] = {}
        self._known: set[tuple[ObjectName, Spec]] = set()
        self._counting: SelectorIndex[tuple[ObjectName, PodSelector]] = SelectorIndex()
        self._selectors: dict[ObjectName, set[PodSelector]] = {}
        self._ending: dict[str, Pod] = {}
        for pod in view.table(PODS).values():
            self._changed(None, pod)
        view.subscribe(PODS, self._changed)

    def pods(self, name: ObjectName) -> Collection[Pod]:
        return self._pods.get(name, {}).values()

    def running(self, name: ObjectName) -> list[Pod]:
        return [pod for pod in self.pods(name) if pod.node in self.view.nodes and not pod.terminating]

    def counting(self, pod: Pod) -> Iterator[tuple[ObjectName, PodSelector]]:
        """The workloads that have, or have had, a rule that counts the pod."""
        selects = self.view.namespaces.selects
        return (each for each in self._counting.candidates(pod) if selects(each[1], pod))

    def ending_in_sight_of(self, names: Iterable[ObjectName]) -> Iterator[Pod]:
        """The terminating pods that these workloads' rules count."""
        selectors = {each for name in names for each in self._selectors.get(name, ())}
        selects = self.view.namespaces.selects
        return (pod for each in selectors for pod in self._ending.values() if selects(each, pod))

    def _changed(self, before: Pod | None, after: Pod | None) -> None:
        if before:
            self._pods[before.workload].pop(before.uid, None)
            self._ending.pop(before.uid, None)
        if after is None:
            return
        self._pods.setdefault(name := after.workload, {})[after.uid] = after
        if after.terminating and after.node:
            self._ending[after.uid] = after
        if (name, after.spec) not in self._known:
            self._known.add((name, after.spec))
            cycle = Cycle(after, self.view, self.settings)
            queries = (query for rule in AUDITED for query in rule.queries(cycle))
            for selector in (each for query in queries for each in selectors_of(query)):
                if selector not in (filed := self._selectors.setdefault(name, set())):
                    filed.add(selector)
                    self._counting.add((name, selector), selector)
