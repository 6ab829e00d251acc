"""How much is broken around one pod: in its own workload's rules, and in all that count it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.explain.rebalance.roster import AUDITED, Roster
from extender.model.node import HOSTNAME
from extender.model.pod import Pod
from extender.model.spec import Spec
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Rule, Violation


def breaches(pods: Sequence[Pod], view: View, settings: Settings) -> list[Violation]:
    return [each for rule in AUDITED for each in rule.audit(pods, view, settings)]


class Surroundings:
    """No move of the pod changes what is broken elsewhere."""

    def __init__(self, pod: Pod, roster: Roster) -> None:
        counting, self._pod = list(roster.counting(pod)), pod
        self._roster, self._selectors = roster, list({selector for _, selector in counting})
        self.workloads = sorted({pod.workload, *(name for name, _ in counting)})
        self._others = [
            each for name in self.workloads for each in roster.running(name) if each.uid != pod.uid
        ]
        self.are_alike = {(each.spec, id(each.annotations)) for each in self._others} == {
            (pod.spec, id(pod.annotations))
        }
        """Only its own rules count it, and they outlast it. So a node that passes them breaks nothing."""

    def broken(self, view: View, *with_pods: Pod) -> int:
        return sum(each.amount for each in breaches([*self._others, *with_pods], view, self._roster.settings))

    def broken_now(self) -> int:
        """Anti-affinity counts a pod until it is gone, but one that is ending breaks nothing for long."""
        roster, view = self._roster, Overlay(self._roster.view)
        for pod in list(roster.ending_in_sight_of(self.workloads)):
            view.remove(pod)
        pods = [pod for name in self.workloads for pod in roster.running(name)]
        return sum(each.amount for each in breaches(pods, view, roster.settings))

    def unlike(self, names: Iterable[str]) -> list[str]:
        """One of each sort of node that these rules can tell apart."""
        # Spread leaves out the nodes that a pod's selectors or tolerations do.
        usable = [set(each.local_and_others()[0].split(_is_fixed)[0].feasible()) for each in self._rules]
        sorts: dict[object, str] = {}
        for name in names:
            sort = self.sort_of(name), name == self._pod.node, *(name in each for each in usable)
            sorts.setdefault(sort, name)
        return list(sorts.values())

    def sort_of(self, name: str) -> object:
        """The node's domains, and what these rules count on it."""
        labels = self._roster.view.nodes[name].labels
        return *map(labels.get, self._keys), *(each.get(name) for each in self._counts)

    @cached_property
    def _rules(self) -> list[Placement]:
        holders = {each.spec: each for each in (*self._others, self._pod)}.values()
        return [Placement.of(pod.on(""), self._roster.view, self._roster.settings) for pod in holders]

    @cached_property
    def _keys(self) -> list[str]:
        return sorted({key for each in self._rules for key in each.topology_keys} - {HOSTNAME})

    @cached_property
    def _counts(self) -> list[Mapping[Any, int]]:
        holders: dict[Spec, Counter[str]] = {}
        for pod in (*self._others, self._pod):
            holders.setdefault(pod.spec, Counter())[pod.node] += 1
        matches = self._roster.view.matches
        return [*holders.values(), *(matches.count((each,), None) for each in self._selectors)]


def _is_fixed(rule: Rule) -> bool:
    return not rule.counts_pods
