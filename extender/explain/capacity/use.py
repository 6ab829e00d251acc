"""Requested against allocatable, by pool and zone."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.quantity import Amounts
from extender.simulate.pools.pool import Pool, place_of


class Use(NamedTuple):
    pool: str
    zone: str
    nodes: int
    requested: Amounts
    allocatable: Amounts


def pool_and_zone(view: View, pools: Sequence[Pool]) -> dict[str, tuple[str, str]]:
    """By node."""
    pool_of = {name: pool.name for pool in pools for name in pool.members}
    places = {name: place_of(node.labels) for name, node in view.nodes.items()}
    return {name: (place.pool or pool_of.get(name, ""), place.zone) for name, place in places.items()}


def use_by_zone(view: View, pools: Sequence[Pool]) -> list[Use]:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, place in pool_and_zone(view, pools).items():
        groups.setdefault(place, []).append(name)
    return [use_of(names, view, *place) for place, names in sorted(groups.items())]


def use_of(names: Sequence[str], view: View, pool: str = "", zone: str = "") -> Use:
    requested, allocatable = Counter[str](), Counter[str]()
    for name in names:
        requested.update(view.used(name))
        allocatable.update(view.nodes[name].allocatable)
    shown = [
        name for name in +allocatable if name in ("cpu", "memory", "pods") or requested[name] or "/" in name
    ]
    return Use(
        pool, zone, len(names), *({name: each[name] for name in shown} for each in (requested, allocatable))
    )
