"""PriorityClasses, with our annotation and scheduler-plugins' for preemption toleration."""

from msgspec import Struct

from extender.model.labels import ANNOTATION_PREFIX
from extender.model.quantity import parse_integer
from extender.model.shape import RawMetadata, Shape
from extender.model.spec import PreemptionPolicy
from extender.util.codec import read_shape
from extender.util.text import quoted

TOLERATION_PREFIX = "preemption-toleration.scheduling.x-k8s.io/"
MINIMUM_PRIORITY = TOLERATION_PREFIX + "minimum-preemptable-priority"
TOLERATION_SECONDS = TOLERATION_PREFIX + "toleration-seconds"
PREEMPT_AFTER = ANNOTATION_PREFIX + "preempt-after-seconds"


class RawPriorityClass(Shape):
    metadata: RawMetadata
    value: int = 0
    global_default: bool | None = None
    preemption_policy: PreemptionPolicy | None = None


class PreemptionToleration(Struct, frozen=True, gc=False):
    minimum_priority: int
    """A preemptor at or above this may always evict."""
    seconds: int
    """How long after it was scheduled a pod is safe from other preemptors. Negative is for ever."""


class PriorityClass(Struct, frozen=True, gc=False):
    key: str
    value: int
    global_default: bool
    may_preempt: bool
    toleration: PreemptionToleration | None
    preempt_after: int = 0
    warning: str = ""


def parse_priority_class(document: object) -> PriorityClass:
    raw = read_shape(document, RawPriorityClass)
    annotations = raw.metadata.annotations or {}
    values = {MINIMUM_PRIORITY: raw.value + 1, TOLERATION_SECONDS: 0}
    warning = ""
    for name, bits in ((MINIMUM_PRIORITY, 32), (TOLERATION_SECONDS, 64)):
        if name in annotations:
            value = parse_integer(annotations[name])
            if value is None or not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
                written = quoted(annotations[name])
                warning = f"{name} is {written}, not a {bits}-bit integer, so it protects nobody"
            else:
                values[name] = value
    protects = not warning and not annotations.keys().isdisjoint(values)
    preempt_after = parse_integer(annotations.get(PREEMPT_AFTER, "0"))
    if preempt_after is None or not 0 <= preempt_after < 2**31:
        written = quoted(annotations[PREEMPT_AFTER])
        ignored = f"{PREEMPT_AFTER} is {written}, not a whole number of seconds, so it is ignored"
        preempt_after, warning = 0, "; ".join(filter(None, (warning, ignored)))
    return PriorityClass(
        raw.metadata.required_name(),
        raw.value,
        bool(raw.global_default),
        raw.preemption_policy != "Never",
        PreemptionToleration(values[MINIMUM_PRIORITY], values[TOLERATION_SECONDS]) if protects else None,
        preempt_after,
        warning,
    )
