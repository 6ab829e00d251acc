"""A pod's RuntimeClass as it is now, merged with what the pod already says."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.store import Cluster
from extender.config import RuntimeClassSettings
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.model.selector import has_labels
from extender.model.toleration import Toleration, untolerated
from extender.scheduling.refusal import Refusal, Rule

TAINTED = Refusal(Rule.TAINTS, "node(s) had taints that neither the pod nor its RuntimeClass tolerates")


class Runtime(NamedTuple):
    """The node selector and tolerations in force for a pod."""

    name: str
    node_selector: Labels
    tolerations: tuple[Toleration, ...]
    problem: Refusal | None = None
    """The class is missing or conflicts with the pod, which refuses every node."""

    def refused(self, cluster: Cluster, names: Sequence[str]) -> Iterator[tuple[Refusal, Collection[str]]]:
        """Judges only a pod that has a class; the rest is the scheduler's business."""
        if self.problem:
            yield self.problem, names
        elif self.name:
            nodes = [node for node in map(cluster.nodes.get, names) if node]
            mismatch = f"node(s) didn't match the node selector of the pod and its RuntimeClass {self.name}"
            yield (
                Refusal(Rule.RUNTIME_CLASS, mismatch),
                [node.key for node in nodes if not has_labels(node.labels, self.node_selector)],
            )
            barring = {
                taints for taints in {node.taints for node in nodes} if untolerated(taints, self.tolerations)
            }
            yield TAINTED, [node.key for node in nodes if node.taints in barring]


def runtime_of(pod: Pod, cluster: Cluster, settings: RuntimeClassSettings) -> Runtime:
    spec = pod.spec
    stored = Runtime(spec.runtime_class, spec.node_selector, spec.tolerations)
    if not spec.runtime_class or not settings.live:
        return stored
    live = cluster.runtime_classes.get(spec.runtime_class)
    if live is None:
        problem = f"the pod's RuntimeClass {spec.runtime_class} does not exist"
    elif conflict := selector_conflict(spec.node_selector, live):
        problem = conflict
    else:
        tolerations = spec.tolerations + live.tolerations
        return Runtime(live.key, {**spec.node_selector, **live.node_selector}, tolerations)
    return stored._replace(problem=Refusal(Rule.RUNTIME_CLASS, f"node(s) were refused: {problem}"))


def selector_conflict(node_selector: Labels, runtime_class: RuntimeClass) -> str | None:
    for key, wanted in runtime_class.node_selector.items():
        if node_selector.get(key, wanted) != wanted:
            return (
                f"RuntimeClass {runtime_class.key} selects {key}={wanted}, "
                f"which conflicts with the pod's {key}={node_selector[key]}"
            )
    return None


def covers(wide: Toleration, narrow: Toleration) -> bool:
    """Whether `narrow` adds nothing to `wide`, as the API server decides it."""
    if wide == narrow:
        return True
    if wide.key != narrow.key and not (wide.key == "" and wide.operator == "Exists"):
        return False
    if wide.effect not in ("", narrow.effect):
        return False
    limit = wide.seconds if wide.effect == "NoExecute" else None
    if limit is not None and (narrow.seconds is None or narrow.seconds > limit):
        return False
    if wide.operator in ("", "Equal"):
        return narrow.operator == "Equal" and wide.value == narrow.value
    return wide.operator == "Exists"


def merge_tolerations(*lists: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """What the API server stores at creation: all of them, less those that another covers."""
    every = [toleration for tolerations in lists for toleration in tolerations]
    kept: list[Toleration] = []
    for index, toleration in enumerate(every):
        later = (other for other in every[index + 1 :] if other != toleration)
        if not any(covers(other, toleration) for other in (*kept, *later)):
            kept.append(toleration)
    return tuple(kept)


def missing_tolerations(held: Iterable[Toleration], wanted: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """Those of `wanted` that add something to `held` and to each other."""
    held = tuple(held)
    return tuple(new for new in merge_tolerations(wanted) if not any(_implies(old, new) for old in held))


def caught_up_tolerations(held: tuple[Toleration, ...], live: RuntimeClass) -> tuple[Toleration, ...]:
    """The nearest that an update can come to what a pod created now would get.

    The first toleration that matches a NoExecute taint sets the pod's time there. So new ones go last,
    where they shorten nothing. One that creation would have dropped for a longer one cannot be
    removed, and would hide it: that one takes over the longer time.
    """
    missing = missing_tolerations(held, live.tolerations)
    kept = list(held)
    for new in missing:
        for index, old in enumerate(kept):
            if old.seconds is not None and _implies(new, old):
                kept[index] = replace(old, seconds=new.seconds)
    return (*kept, *missing_tolerations(kept, missing))


def _implies(wide: Toleration, narrow: Toleration) -> bool:
    # The API server forgets that an empty operator means Equal, but only on the narrow side.
    return covers(wide, narrow) or (not narrow.operator and covers(wide, replace(narrow, operator="Equal")))
