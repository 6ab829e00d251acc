"""A pod's RuntimeClass as it is now, merged with what the pod already says."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.config import RuntimeClassSettings
from extender.model.kinds import RUNTIME_CLASSES
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.model.selector import NodeSelector, has_labels
from extender.model.toleration import Toleration


class Runtime(NamedTuple):
    """The node selector and tolerations in force for a pod."""

    name: str
    node_selector: Labels
    tolerations: tuple[Toleration, ...]
    problem: str = ""
    """Set if the class is missing, in which case no kubelet would start the pod."""
    conflict: str = ""
    """Why the class's edits are left out. The pod is then judged as it was created, as stock judges it."""

    @property
    def whose(self) -> str:
        """Where the node selector comes from, for a message."""
        return f"the pod and its RuntimeClass {self.name}" if self.name and not self.conflict else "the pod"


def runtime_of(pod: Pod, view: View, settings: RuntimeClassSettings) -> Runtime:
    spec = pod.spec
    stored = Runtime(spec.runtime_class, spec.node_selector, spec.tolerations)
    if not spec.runtime_class or not settings.live:
        return stored
    live = view.table(RUNTIME_CLASSES).get(spec.runtime_class)
    if live is None:
        return stored._replace(problem=f"the pod's RuntimeClass {spec.runtime_class} does not exist")
    if conflict := selector_conflict(spec.node_selector, live) or _moved_away(pod, live, view):
        return stored._replace(conflict=conflict)
    selector = {**spec.node_selector, **live.node_selector}
    return Runtime(live.key, selector, spec.tolerations + live.tolerations)


def _moved_away(pod: Pod, live: RuntimeClass, view: View) -> str | None:
    """A conflict if, after an edit to the class, it and the pod each select nodes, but none in common."""
    if not pod.version or has_labels(pod.spec.node_selector, live.node_selector):
        return None

    def any_node(labels: Labels, affinity: NodeSelector | None) -> bool:
        return bool(view.node_sets.get(NodeFilter(frozenset(labels.items()), affinity=affinity)).nodes)

    own, affinity = pod.spec.node_selector, pod.spec.node_affinity
    if any_node({**own, **live.node_selector}, affinity):
        return None
    if any_node(live.node_selector, None) and any_node(own, affinity):
        return f"RuntimeClass {live.key} now selects only nodes that the pod itself rules out"
    return None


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


class _Covering:
    """An index of the tolerations that may cover a given one, which avoids comparing every pair."""

    def __init__(self, tolerations: Iterable[Toleration] = ()) -> None:
        self._all: set[Toleration] = set()
        self._longest: dict[tuple[str, str | None], dict[tuple[str, str], Toleration]] = {}
        """By key and value, where None is any; then by operator and effect."""
        for toleration in tolerations:
            self.add(toleration)

    def add(self, new: Toleration) -> None:
        self._all.add(new)
        alike = self._longest.setdefault((new.key, None if new.operator == "Exists" else new.value), {})
        known = alike.get((new.operator, new.effect), new)
        alike[new.operator, new.effect] = max(known, new, key=_duration)

    def candidates(self, narrow: Toleration) -> Iterator[Toleration]:
        if narrow in self._all:
            yield narrow
        for place in ((narrow.key, narrow.value), (narrow.key, None), ("", None)):
            yield from self._longest.get(place, {}).values()


def _duration(toleration: Toleration) -> float:
    return inf if toleration.seconds is None else toleration.seconds


def merge_tolerations(*lists: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """What the API server stores at creation: all of them, less those that another covers."""
    later, uncovered = _Covering(), []
    for toleration in reversed([each for tolerations in lists for each in tolerations]):
        others = (other for other in later.candidates(toleration) if other != toleration)
        if not any(covers(other, toleration) for other in others):
            uncovered.append(toleration)
        later.add(toleration)
    earlier, kept = _Covering(), []
    for toleration in reversed(uncovered):
        if not any(covers(other, toleration) for other in earlier.candidates(toleration)):
            kept.append(toleration)
            earlier.add(toleration)
    return tuple(kept)


def missing_tolerations(own: Iterable[Toleration], wanted: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """Those of `wanted` that add something to `own` and to each other."""
    merged = merge_tolerations(wanted)
    present = _Covering(own if merged else ())
    return tuple(new for new in merged if not any(_implies(old, new) for old in present.candidates(new)))


def caught_up_tolerations(own: tuple[Toleration, ...], live: RuntimeClass) -> tuple[Toleration, ...]:
    """The nearest that an update can come to what a pod created now would get.

    The first toleration that matches a NoExecute taint sets the pod's time there. So new ones go last,
    where they shorten nothing. An old toleration cannot be removed, and would hide a new, longer one
    for the same taint, so it is given the longer time instead.
    """
    missing = missing_tolerations(own, live.tolerations)
    added = _Covering(missing)

    def lengthened(old: Toleration) -> Toleration:
        wider = (new for new in added.candidates(old) if _implies(new, old))
        return replace(old, seconds=max([old, *wider], key=_duration).seconds)

    kept = list(map(lengthened, own))
    return (*kept, *missing_tolerations(kept, missing))


def _implies(wide: Toleration, narrow: Toleration) -> bool:
    # The API server forgets that an empty operator means Equal, but only on the narrow side.
    return covers(wide, narrow) or (not narrow.operator and covers(wide, replace(narrow, operator="Equal")))
