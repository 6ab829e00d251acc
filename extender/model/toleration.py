"""Taints and tolerations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import astuple

from extender.model.quantity import parse_integer
from extender.model.shape import Shape

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]

FEW_TAINTS = 4
"""Up to this many, trying every toleration is quicker than filing them by key."""


class RawTaint(Shape):
    key: str
    effect: Effect
    value: str | None = None


class RawToleration(Shape):
    key: str | None = None
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] | None = None
    value: str | None = None
    effect: Effect | Literal[""] | None = None
    toleration_seconds: int | None = None


class Taint(Struct, frozen=True, gc=False):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Struct, frozen=True, weakref=True):
    """Fields are as stored: an empty operator means Equal, an empty key or effect means any."""

    key: str
    operator: str
    value: str
    effect: str
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            number, bound = parse_integer(taint.value), parse_integer(self.value)
            # Only plain decimals count, so not 0950 or +1.
            if (str(number), str(bound)) != (taint.value, self.value) or number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        return self.operator == "Exists" or self.value == taint.value


_shared: WeakValueDictionary[tuple[object, ...], Toleration] = WeakValueDictionary()


def parse_tolerations(raw: Iterable[RawToleration] | None) -> tuple[Toleration, ...]:
    parsed = (
        Toleration(t.key or "", t.operator or "", t.value or "", t.effect or "", t.toleration_seconds)
        for t in raw or ()
    )
    return tuple(_shared.setdefault(astuple(toleration), toleration) for toleration in parsed)


def parse_taints(raw: Iterable[RawTaint] | None) -> tuple[Taint, ...]:
    return tuple(Taint(taint.key, taint.value or "", taint.effect) for taint in raw or ())


def not_tolerated(taints: Sequence[Taint], tolerations: Sequence[Toleration]) -> Iterator[Taint]:
    """The taints, of any effect, that none of the tolerations matches."""
    by_key: dict[str, list[Toleration]] = {}
    if len(taints) > FEW_TAINTS:
        # A node has at most one taint of each key and effect. Tolerations may differ in their seconds alone.
        for each in {(t.key, t.operator, t.value, t.effect): t for t in tolerations}.values():
            by_key.setdefault(each.key, []).append(each)
    for taint in taints:
        candidates = (*by_key.get(taint.key, ()), *by_key.get("", ())) if by_key else tolerations
        if not any(each.tolerates(taint) for each in candidates):
            yield taint


def untolerated(taints: Iterable[Taint], tolerations: Sequence[Toleration]) -> Taint | None:
    """The first taint that keeps out a pod with these tolerations."""
    return next(not_tolerated([t for t in taints if t.effect != "PreferNoSchedule"], tolerations), None)
