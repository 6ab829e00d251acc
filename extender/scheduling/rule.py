"""What a rule is. Each module of `rules` defines one, and `registry` lists them."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.index.query import Query
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Spread
from extender.scheduling.live_class import runtime_of
from extender.scheduling.neighbours import Neighbours
from extender.scheduling.triggers import Trigger


class Refusal(NamedTuple):
    """Why nodes are refused, in words for the scheduler."""

    rule: str
    """Appears in `explain -o json` and as a metric label."""
    message: str
    """Follows a count of nodes, as in "3 node(s) were cordoned". The scheduler tallies messages by
    their text, so it names no node and no other pod."""
    resolvable: bool = False
    """Evicting pods might help."""
    uncertain: bool = False
    """We cannot tell whether the rule is met, and refuse to be safe."""
    aborts: bool = False
    """On a node that passes every other rule, it ends the scheduler's cycle, whatever other nodes fit."""


class Reason(NamedTuple):
    """Why one node is refused, in words for people."""

    rule: str
    summary: str
    """The same for every node refused this way."""
    detail: str = ""
    """What is particular to the node."""
    pods: Sequence[Pod] = ()
    """The pods in the way. Those without a node are nominated to this one."""

    @property
    def message(self) -> str:
        return f"{self.summary} ({self.detail})" if self.detail else self.summary


class Violation(NamedTuple):
    """A running pod that breaks a rule."""

    pod: Pod
    rule: str
    message: str
    """Follows the name of the pod, or of its workload if `of_workload`."""
    others: Sequence[Pod] = ()
    others_are: str = "in the way"
    """The label under which `others` are shown."""
    of_workload: bool = False
    amount: int = 1
    """How badly. `rebalance` makes only moves that lessen the sum, and the one that does so most."""
    movers: Sequence[Pod] = ()
    """The pods whose going would lessen it, if not just `pod`."""


class Shortfall(NamedTuple):
    """A resolvable refusal of one node, which ends once evictions from that node have freed `amount`."""

    amount: int
    freed_by: Callable[[Pod], int]


class Room(NamedTuple):
    """How many more replicas of a pod a rule lets in. A node in none of the domains is free of it."""

    refusal: Refusal
    topology_key: str
    """Empty if each node is a domain, by its name."""
    left: Mapping[str, int]
    """By domain."""
    rises: bool = False
    """Each domain gets one more whenever the emptiest do, which are those with the most `left`."""


Refused = Iterable[tuple[Refusal, Collection[str]]]


class Enforced(enum.Enum):
    """When `filter` and `bind` enforce a rule. Otherwise the scheduler's own plugin does."""

    NEVER = enum.auto()
    WITH_RUNTIME_CLASS = enum.auto()
    IN_FULL_MODE = enum.auto()
    ALWAYS = enum.auto()


class Audited(enum.Enum):
    """How `audit` reports a running pod that breaks a rule. Drift fails it only on request."""

    NEVER = enum.auto()
    AS_DRIFT = enum.auto()
    AS_VIOLATION = enum.auto()


class Cycle:
    """One pod being judged on one view, in which it is not placed. Only `Rule.audit` may leave it placed."""

    def __init__(self, pod: Pod, view: View, settings: Settings) -> None:
        self.pod = pod
        self.view = view
        self.settings = settings
        self.runtime = runtime_of(pod, view, settings.runtime_classes)
        self.profile = settings.profile_of(pod.spec.scheduler)
        self.default_spread: dict[bool, Sequence[Spread]] = {}
        """The pod's default constraints, hard (True) and soft, once `spreading` has worked them out."""

    @classmethod
    def in_hindsight(cls, pod: Pod, view: View, settings: Settings) -> Self:
        """For judging a placed pod on its node: takes it off, with the pods that are only nominated there."""
        overlay = Overlay(view)
        for each in (pod, *view.nominees().get(pod.node, ())):
            overlay.remove(each)
        return cls(pod, overlay, settings)

    def enforces(self, when: Enforced) -> bool:
        return bool(self.runtime.name) if when is Enforced.WITH_RUNTIME_CLASS else self.only_we_enforce(when)

    def only_we_enforce(self, when: Enforced) -> bool:
        """Whether no plugin of the scheduler's can be relied on to refuse the same nodes."""
        return when is Enforced.ALWAYS or (when is Enforced.IN_FULL_MODE and self.settings.full_mode)

    def nominees(self, node: str) -> list[Pod]:
        """The other pods nominated to the node, for which it keeps room against this one."""
        uid, priority = self.pod.uid, self.pod.spec.priority
        nominated = self.view.nominees().get(node, ())
        ahead = (pod for pod in nominated if pod.spec.priority >= priority and pod.uid != uid)
        return sorted(ahead, key=lambda pod: pod.key)

    def occupants(self, node: str) -> list[Pod]:
        """The pods that take room on the node: its nominees and its residents."""
        return [*self.nominees(node), *self.view.residents(node).values()]


class Rule(ABC):
    """The class says what is true for all pods. An instance is the rule prepared for one cycle.

    An instance is valid until the view next changes. Every node that it is asked about is in the view.
    """

    names: ClassVar[tuple[str, ...]]
    """The values of `rule` in its refusals and reasons."""
    annotations: ClassVar[tuple[str, ...]] = ()
    """The pod annotations that it reads. A pod keeps all those that begin with `ANNOTATION_PREFIX`."""
    enforced: ClassVar[Enforced] = Enforced.NEVER
    audited: ClassVar[Audited] = Audited.AS_VIOLATION
    counts_pods: ClassVar[bool] = False
    """Another pod's arrival can make it refuse a node, so we recheck it while the scheduler's cache lags."""
    compares_nodes: ClassVar[bool] = False
    """A change to any node can change its verdict on another."""
    symmetric: ClassVar[tuple[str, ...]] = ()
    """Those of `names` that two pods break whichever came first, even if one skipped the scheduler."""
    checked_once: ClassVar[bool] = False
    """It limits only the moment of placement, so `bind` does not check it again for a reserved pod."""
    checked_by_kubelet: ClassVar[bool] = False
    """It also applies to a pod that names its node."""
    scheduler_says: ClassVar[tuple[str, ...]] = ()
    """How the scheduler's own messages for this rule begin, after their count of nodes."""

    everywhere: Refusal | None = None
    """Set if it refuses every node, even an unknown one. `refused` is then not called."""
    cache_key: Hashable | None = None
    """Set it if a verdict depends on no other node's pods. Pods with equal keys then share verdicts."""
    cost: int = 1
    """The relative cost of judging a node. A pod with thousands of terms is judged in smaller steps."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        self.pod = cycle.pod
        self.view = cycle.view

    @staticmethod
    def applies(cycle: Cycle) -> object:
        """False if it can refuse no node for this pod, wherever the other pods are."""
        return True

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        """None if the rule can refuse no node for this pod now."""
        return cls(cycle) if cls.applies(cycle) else None

    @classmethod
    def audit(cls, running: Sequence[Pod], view: View, settings: Settings) -> Iterator[Violation]:
        """The running pods that it would now refuse their own nodes.

        This judges each pod that it applies to afresh. Override it to share work between replicas.
        """
        for pod in (each for each in running if cls.applies(Cycle(each, view, settings))):
            rule, node = cls.prepare(Cycle.in_hindsight(pod, view, settings)), view.nodes[pod.node]
            for reason in rule.reasons(node) if rule and rule.refusal(node) else ():
                yield Violation(pod, reason.rule, f"would now be refused: {reason.message}", reason.pods)

    @staticmethod
    def annotation_problems(pod: Pod) -> Iterable[tuple[str, str]]:
        """For `doctor`: each thing that is wrong with the pod's values of `annotations`, and its fix."""
        return ()

    @staticmethod
    def queries(cycle: Cycle) -> Iterable[Query]:
        """The placed pods that it counts. They are counted in slices beforehand."""
        return ()

    @staticmethod
    def node_filters(cycle: Cycle) -> Iterable[NodeFilter]:
        """The sets of nodes that it asks for. These too are worked out beforehand."""
        return ()

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        """The kinds besides nodes and pods that the verdict rests on. We warn if one cannot be read."""
        return ()

    @staticmethod
    def may_abort(pod: Pod, view: View) -> bool:
        """Whether one of its refusals for this pod may be one that `aborts`."""
        return False

    @staticmethod
    def takes(pod: Pod, view: View) -> Pod:
        """The pod with what else it would take on its node. The view does not count it yet."""
        return pod

    @staticmethod
    def why_unchecked(pod: Pod, view: View) -> str:
        return ""

    @staticmethod
    def unchecked(pod: Pod, view: View) -> Iterable[str]:
        """Names for what it cannot judge of this pod. It then passes nodes that the scheduler may refuse."""
        return ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        """The changes that may let a refused pod pass.

        Two need no trigger: a change to a node and, if there is a `cache_key`, a pod leaving the node.
        """
        return ()

    @property
    def topology_keys(self) -> Collection[str]:
        """The node labels whose domains it counts pods in."""
        return ()

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.view)

    @abstractmethod
    def refused(self, names: Sequence[str]) -> Refused:
        """Each of its refusals with those of the nodes that it applies to. Unresolvable ones come first."""

    @abstractmethod
    def reasons(self, node: Node) -> Iterable[Reason]:
        """Why it refuses the node, for people. Only called for a node that it refuses."""

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        """For preemption: what evictions must free to end its resolvable refusals of the node."""
        return ()

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room] | None:
        """For `capacity`: its limits on the replicas that these nodes take. `sibling` is the next replica.

        None if they can only be found by placing one replica after another.
        """
        return None if self.counts_pods or self.cache_key is None else ()

    def survives(self, node: Node, victims: Collection[Pod]) -> bool:
        """False if evicting these residents would make it refuse the node."""
        return True

    def refusal(self, node: Node) -> Refusal | None:
        return self.everywhere or next((each for each, names in self.refused([node.key]) if names), None)

    def bind_refusal(self, node: Node, *, reserved: bool) -> Refusal | None:
        """`reserved`: the pod has counted as placed on this node since an earlier check."""
        return None if reserved and self.checked_once else self.refusal(node)

    def kubelet_reasons(self, node: Node) -> Iterable[Reason]:
        """Why the kubelet would reject a pod that names this node, and so skips the scheduler."""
        return self.reasons(node) if self.checked_by_kubelet and self.refusal(node) else ()
