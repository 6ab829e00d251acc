"""A pod's RuntimeClass as it is now, merged with what the pod already says."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.view import View
from extender.config import RuntimeClassSettings
from extender.model.kinds import RUNTIME_CLASSES
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.model.toleration import Toleration


class Runtime(NamedTuple):
    """The node selector and tolerations in force for a pod."""

    name: str
    node_selector: Labels
    tolerations: tuple[Toleration, ...]
    problem: str = ""
    """The class is missing or conflicts with the pod."""


def runtime_of(pod: Pod, view: View, settings: RuntimeClassSettings) -> Runtime:
    spec = pod.spec
    stored = Runtime(spec.runtime_class, spec.node_selector, spec.tolerations)
    if not spec.runtime_class or not settings.live:
        return stored
    live = view.table(RUNTIME_CLASSES).get(spec.runtime_class)
    if live is None:
        return stored._replace(problem=f"the pod's RuntimeClass {spec.runtime_class} does not exist")
    if conflict := selector_conflict(spec.node_selector, live):
        return stored._replace(problem=conflict)
    return Runtime(
        live.key, {**spec.node_selector, **live.node_selector}, spec.tolerations + live.tolerations
    )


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


def missing_tolerations(own: Iterable[Toleration], wanted: Iterable[Toleration]) -> tuple[Toleration, ...]:
    """Those of `wanted` that add something to `own` and to each other."""
    own = tuple(own)
    return tuple(new for new in merge_tolerations(wanted) if not any(_implies(old, new) for old in own))


def caught_up_tolerations(own: tuple[Toleration, ...], live: RuntimeClass) -> tuple[Toleration, ...]:
    """The nearest that an update can come to what a pod created now would get.

    The first toleration that matches a NoExecute taint sets the pod's time there. So new ones go last,
    where they shorten nothing. One that creation would have dropped for a longer one cannot be
    removed, and would hide it: that one takes over the longer time.
    """
    missing = missing_tolerations(own, live.tolerations)
    kept = list(own)
    for new in missing:
        for index, old in enumerate(kept):
            if old.seconds is not None and _implies(new, old):
                kept[index] = replace(old, seconds=new.seconds)
    return (*kept, *missing_tolerations(kept, missing))


def _implies(wide: Toleration, narrow: Toleration) -> bool:
    # The API server forgets that an empty operator means Equal, but only on the narrow side.
    return covers(wide, narrow) or (not narrow.operator and covers(wide, replace(narrow, operator="Equal")))
