"""The required node affinity that a scheduler profile adds to all of its pods."""

from collections.abc import Iterable, Sequence

from extender.cluster.index.node_sets import NodeFilter
from extender.model.node import Node
from extender.scheduling.rule import Audited, Cycle, Reason, Refusal, Refused, Rule

NAME = "addedAffinity"
OUTSIDE = Refusal(NAME, "node(s) didn't match the node affinity that the scheduler's profile adds")


class AddedAffinity(Rule):
    """It has no `scheduler_says`, since the scheduler's configuration may add more affinity than ours."""

    names = (NAME,)
    audited = Audited.NEVER

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.cache_key = self._affinity = cycle.profile.added_affinity

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return cycle.profile.added_affinity

    @staticmethod
    def node_filters(cycle: Cycle) -> Iterable[NodeFilter]:
        affinity = cycle.profile.added_affinity
        return [NodeFilter(affinity=affinity)] if affinity else ()

    def refused(self, names: Sequence[str]) -> Refused:
        matching = self.view.node_sets.get(NodeFilter(affinity=self._affinity)).nodes
        yield OUTSIDE, set(names).difference(matching)

    def reasons(self, node: Node) -> Iterable[Reason]:
        yield Reason(NAME, f"the addedAffinity of {self.pod.spec.scheduler} needs {self._affinity}")
