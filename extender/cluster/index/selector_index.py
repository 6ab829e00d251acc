"""From a pod to the things whose selectors may match it."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from extender.cluster.index.counts import bump, file_under
from extender.model.pod import Pod
from extender.model.selector import EXISTS, IN
from extender.model.term import PodSelector

T = TypeVar("T", bound=Hashable)
_Slot = tuple[str | None, str | None, str | None]
"""Namespace, label key and label value that a match must have. None is any."""


MAX_NAMESPACES, MAX_OPTIONS = 4, 8


class SelectorIndex(Generic[T]):
    """Files each item under one thing that its selector demands of a pod."""

    def __init__(self) -> None:
        self._items: dict[_Slot, set[T]] = {}
        self._slots: dict[T, list[_Slot]] = {}
        self._keys: dict[str | None, int] = {}
        """How often each label key is in a slot. Most of a pod's labels are in none."""

    def add(self, item: T, selector: PodSelector) -> None:
        slots = self._slots[item] = self._choose_slots(selector)
        for slot in slots:
            file_under(self._items, slot, item, 1)
            bump(self._keys, slot[1], 1)

    def remove(self, item: T) -> None:
        for slot in self._slots.pop(item):
            file_under(self._items, slot, item, -1)
            bump(self._keys, slot[1], -1)

    def candidates(self, pod: Pod) -> Iterator[T]:
        """The items that may match the pod. Each comes once, as a pod fits at most one of its slots."""
        items = self._items
        if not items:
            return
        keys, namespaces = self._keys, (pod.namespace, None)
        for namespace in namespaces if None in keys else ():
            yield from items.get((namespace, None, None), ())
        for key, value in pod.labels.items():
            for namespace in namespaces if key in keys else ():
                if found := items.get((namespace, key, value)):
                    yield from found
                if found := items.get((namespace, key, None)):
                    yield from found

    def _choose_slots(self, selector: PodSelector) -> list[_Slot]:
        if selector.labels is None:
            return []
        namespaces = selector.namespaces if selector.namespace_selector is None else (None,)
        requirements = selector.labels.requirements
        if len(namespaces) > MAX_NAMESPACES and any(len(r.values) > 1 for r in requirements):
            namespaces = (None,)  # or the slots would grow with namespaces times values
        options = [r for r in requirements if r.operator is IN] or [
            r for r in requirements if r.operator is EXISTS
        ]
        if not options:
            return [(namespace, None, None) for namespace in namespaces]
        slots_of: Iterator[list[_Slot]] = (
            [(namespace, r.key, value) for namespace in namespaces for value in r.values or (None,)]
            for r in options[:MAX_OPTIONS]
        )
        # The least crowded, or every selector that also says `env=prod` might end up under it.
        return min(slots_of, key=lambda slots: sum(len(self._items.get(slot, ())) for slot in slots))
