"""Questions about the placed pods, and what each pod adds to the answer."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from cachetools import LRUCache
from msgspec import Struct

from extender.cluster.index.namespaces import Namespaces
from extender.model.pod import Pod
from extender.model.term import PodSelector, Term

MERGE_FROM = 9
"""A pod with this many terms has them counted together. Fewer stay apart, so other pods share the counts."""
REMEMBER_FROM = 32
"""The cost of a query above which it pays to remember what each kind of pod weighs."""


class Sum(Struct, frozen=True, gc=False, cache_hash=True):
    """A pod counts the weights of all the selectors that it matches."""

    selectors: tuple[PodSelector, ...]
    weights: tuple[int, ...]


AllOf = tuple[PodSelector, ...]
"""A pod counts one if it matches every selector."""
Query = AllOf | Sum
Weigh = Callable[[Pod], int]


def selectors_of(query: Query) -> tuple[PodSelector, ...]:
    return query.selectors if isinstance(query, Sum) else query


def cost_of(query: Query) -> int:
    """The cost of weighing one pod, in matches of a simple selector."""
    return sum(selector.cost for selector in selectors_of(query))


def grouped(terms: Sequence[Term], existing_keys: Collection[str]) -> list[tuple[Query, Sequence[Term]]]:
    """Queries that count what the terms do, each with the terms that it stands for.

    Many terms become one `Sum` for each topology key that some node has, so that however many there are
    they take one pass over the pods. A required term weighs one.
    """
    if len(terms) < MERGE_FROM:
        return [((term.selector,), (term,)) for term in terms]
    by_key: dict[str, list[Term]] = {}
    for term in terms:
        if term.topology_key in existing_keys:
            by_key.setdefault(term.topology_key, []).append(term)
    return [
        (Sum(tuple(t.selector for t in alike), tuple(t.weight or 1 for t in alike)), alike)
        for alike in by_key.values()
    ]


def weigher(query: Query, namespaces: Namespaces) -> Weigh:
    if isinstance(query, Sum):
        weigh: Weigh = partial(_sum, query, namespaces)
    elif len(query) == 1:
        return partial(namespaces.selects, query[0])
    else:
        weigh = partial(_all, query, namespaces)
    return weigh if cost_of(query) < REMEMBER_FROM else _Remembered(weigh, selectors_of(query), namespaces)


def _sum(query: Sum, namespaces: Namespaces, pod: Pod) -> int:
    pairs = zip(query.selectors, query.weights, strict=True)
    return sum(weight for selector, weight in pairs if namespaces.selects(selector, pod))


def _all(query: AllOf, namespaces: Namespaces, pod: Pod) -> int:
    return all(namespaces.selects(selector, pod) for selector in query)


class _Remembered:
    """Pods weigh the same if they differ only in label keys and values that no selector mentions."""

    def __init__(self, weigh: Weigh, selectors: Iterable[PodSelector], namespaces: Namespaces) -> None:
        self._weigh = weigh
        self._namespaces = namespaces
        self._mentioned: dict[str, set[str]] = {}
        for selector in selectors:
            for requirement in selector.labels.requirements if selector.labels else ():
                self._mentioned.setdefault(requirement.key, set()).update(requirement.values)
        self._known: LRUCache[object, tuple[object, int]] = LRUCache(256)

    def __call__(self, pod: Pod) -> int:
        own, named, namespace = pod.labels, self._mentioned, self._namespaces.get(pod.namespace)
        fewer = named if len(named) < len(own) else own
        labels = [(k, own[k] if own[k] in named[k] else None) for k in fewer if k in own and k in named]
        key = (pod.namespace, pod.terminating, *labels)
        known = self._known.get(key)
        if known is None or known[0] is not namespace:
            known = self._known[key] = namespace, self._weigh(pod)
        return known[1]
