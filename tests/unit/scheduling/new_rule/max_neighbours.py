"""A rule that the product lacks: an annotation limits how many other pods the pod's node may have."""

from extender.model.labels import ANNOTATION_PREFIX
from extender.model.quantity import parse_integer
from extender.scheduling.rule import Enforced, Reason, Refusal, Rule

NAME = "maxNeighbours"
ANNOTATION = ANNOTATION_PREFIX + "max-neighbours"
CROWDED = Refusal(NAME, f"node(s) had more pods than the pod's {ANNOTATION}")


class MaxNeighbours(Rule):
    names = (NAME,)
    annotations = (ANNOTATION,)
    enforced = Enforced.ALWAYS
    counts_pods = True

    @staticmethod
    def applies(cycle):
        return ANNOTATION in cycle.pod.annotations

    def refused(self, names):
        most = parse_integer(self.pod.annotations[ANNOTATION]) or 0
        yield CROWDED, [name for name in names if len(self.cycle.occupants(name)) > most]

    def reasons(self, node):
        yield Reason(NAME, "too many neighbours", pods=self.cycle.occupants(node.key))
