"""How much is broken around one pod: in its own workload's rules, and in all that count it."""

from collections.abc import Iterable, Sequence

from extender.cluster.view import View
from extender.config import Settings
from extender.explain.rebalance.roster import AUDITED, Roster
from extender.model.node import HOSTNAME
from extender.model.pod import Pod
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Rule, Violation


def breaches(pods: Sequence[Pod], view: View, settings: Settings) -> list[Violation]:
    return [each for rule in AUDITED for each in rule.audit(pods, view, settings)]


class Surroundings:
    """No move of the pod changes what is broken elsewhere."""

    def __init__(self, pod: Pod, roster: Roster) -> None:
        counting = list(roster.counting(pod))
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
        roster = self._roster
        pods = [pod for name in self.workloads for pod in roster.running(name)]
        return sum(each.amount for each in breaches(pods, roster.view, roster.settings))

    def unlike(self, names: Iterable[str], placement: Placement) -> list[str]:
        """One of each sort of node that these rules can tell apart."""
        view, settings = placement.cycle.view, self._roster.settings
        holders = {each.spec: each.on("") for each in self._others}.values()
        placements = [placement, *(Placement.of(pod, view, settings) for pod in holders)]
        keys = sorted({key for each in placements for key in each.topology_keys} - {HOSTNAME})
        counts = [view.matches.count((selector,), None) for selector in self._selectors]
        homes = {each.node for each in self._others}
        # Spread leaves out the nodes that a pod's selectors or tolerations do.
        usable = [set(each.local_and_others()[0].split(_is_fixed)[0].feasible()) for each in placements[1:]]
        sorts: dict[object, str] = {}
        for name in names:
            labels = view.nodes[name].labels
            sort = *map(labels.get, keys), *(c.get(name) for c in counts), *(name in each for each in usable)
            sorts.setdefault((sort, name in homes), name)
        return list(sorts.values())


def _is_fixed(rule: Rule) -> bool:
    return not rule.counts_pods
