"""Counts that keep no zeros, so that an empty cluster leaves them empty."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


def bump(counts: dict[K, int], key: K, amount: int) -> None:
    total = counts.get(key, 0) + amount
    if total:
        counts[key] = total
    else:
        counts.pop(key, None)


def file_under(groups: dict[K, set[V]], key: K, member: V, sign: int) -> None:
    """Add the member to a group, or with a negative sign take it out."""
    if sign > 0:
        groups.setdefault(key, set()).add(member)
    elif (group := groups.get(key)) is not None:
        group.discard(member)
        if not group:
            del groups[key]


def summed(parts: Sequence[Mapping[K, int]], less: Mapping[K, int] | None = None) -> Mapping[K, int]:
    """The sum by key. Do not change it, as it may be one of the parts."""
    largest, *others = sorted(parts, key=len, reverse=True) or [{}]
    if not less and not (others and others[0]):
        return largest
    total = dict(largest)
    for part in others:
        for key, count in part.items():
            bump(total, key, count)
    for key, count in less.items() if less else ():
        bump(total, key, -count)
    return total
