"""From a selector to the pods that it may match."""

from collections.abc import Collection, Iterable, KeysView
from itertools import chain

from extender.cluster.index.counts import bump, file_under
from extender.model.pod import Pod
from extender.model.selector import EXISTS, IN
from extender.model.term import PodSelector


class PodIndex:
    def __init__(self) -> None:
        self._by_namespace: dict[str, set[Pod]] = {}
        # A label that only one pod has, as in every StatefulSet and Job, is spared a set.
        self._by_label: dict[str, dict[str, Pod | set[Pod]]] = {}
        self._with_key: dict[str, int] = {}
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def namespaces(self) -> KeysView[str]:
        return self._by_namespace.keys()

    def change(self, pod: Pod, sign: int) -> None:
        self._size += sign
        file_under(self._by_namespace, pod.namespace, pod, sign)
        for key, value in pod.labels.items():
            bump(self._with_key, key, sign)
            if sign > 0:
                self._add(key, value, pod)
            else:
                self._remove(key, value, pod)

    def _add(self, key: str, value: str, pod: Pod) -> None:
        values = self._by_label.setdefault(key, {})
        owners = values.setdefault(value, pod)
        if isinstance(owners, set):
            owners.add(pod)
        elif owners is not pod:
            values[value] = {owners, pod}

    def _remove(self, key: str, value: str, pod: Pod) -> None:
        values = self._by_label[key]
        owners = values[value]
        if isinstance(owners, set) and len(owners) > 1:
            owners.remove(pod)
            return
        del values[value]
        if not values:
            del self._by_label[key]

    def candidates(self, selector: PodSelector) -> tuple[int, Iterable[Pod]]:
        """The smallest known superset of the matches, and its size. Iterate before the index changes."""
        if selector.labels is None:
            return 0, ()
        groups: Iterable[Pod | Collection[Pod]]
        if selector.namespace_selector is None:
            named = [self._by_namespace.get(name, ()) for name in selector.namespaces]
            size, groups = sum(map(len, named)), named
        else:
            size, groups = self._size, self._by_namespace.values()
        for requirement in selector.labels.requirements:
            values = self._by_label.get(requirement.key, {})
            if requirement.operator is IN:
                found = [values[value] for value in set(requirement.values) if value in values]
                count = sum(len(owners) if isinstance(owners, set) else 1 for owners in found)
                if count < size:
                    size, groups = count, found
            elif requirement.operator is EXISTS and (count := self._with_key.get(requirement.key, 0)) < size:
                size, groups = count, values.values()
        return size, chain.from_iterable((group,) if isinstance(group, Pod) else group for group in groups)

    def candidates_of_any(self, selectors: Iterable[PodSelector]) -> tuple[int, Iterable[Pod]]:
        """Like `candidates`, for the pods that match any of the selectors."""
        total, groups = 0, []
        for size, pods in map(self.candidates, selectors):
            total += size
            groups.append(pods)
            if total >= self._size:
                return self._size, chain.from_iterable(self._by_namespace.values())
        return total, _distinct(chain.from_iterable(groups))


def _distinct(pods: Iterable[Pod]) -> Iterable[Pod]:
    yield from set(pods)
