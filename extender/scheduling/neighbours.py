"""Names the pods in a domain that match a query, where the match counts only give their number."""

from collections.abc import Iterable
from itertools import islice

from extender.cluster.index.query import AllOf
from extender.cluster.view import View
from extender.model.node import Node
from extender.model.pod import Pod

MAX_NAMED = 20
"""The most pods that one reason names. A zone may have thousands that match."""


def by_domain(pods: Iterable[Pod], view: View, topology_key: str) -> dict[str, list[Pod]]:
    domains = view.topology.domains(topology_key)
    groups: dict[str, list[Pod]] = {}
    for pod in pods:
        if (domain := domains.get(pod.node)) is not None:
            groups.setdefault(domain, []).append(pod)
    return groups


def first_by_name(pods: Iterable[Pod], most: int = MAX_NAMED) -> list[Pod]:
    return sorted(pods, key=lambda pod: pod.key)[:most]


def domain_of(node: Node, topology_key: str) -> str:
    """As in "zone=a". Empty if the domain is the node itself."""
    domain = node.labels[topology_key]
    return "" if domain == node.key else f"{topology_key.rpartition('/')[2]}={domain}"


class Neighbours:
    """Finds and remembers matching pods. Valid until the view next changes."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._nodes: dict[str, dict[str, list[str]]] = {}
        self._sizes: dict[tuple[str, str], int] = {}
        self._found: dict[tuple[AllOf, str], dict[str, list[Pod]]] = {}
        self._complete: set[tuple[AllOf, str]] = set()
        self._anywhere: dict[tuple[AllOf, tuple[str, ...]], list[Pod]] = {}

    def matching(self, query: AllOf, topology_key: str, domain: str) -> list[Pod]:
        """The matching pods in the domain: up to `MAX_NAMED` and one more, so that one can be left out."""
        asked, matches = (query, topology_key), self._view.matches
        found = self._found.setdefault(asked, {})
        if domain not in found and asked not in self._complete:
            # Walk whichever is shorter: the pods that may match, or those in the domain.
            if matches.at_most(query) <= self._size(topology_key, domain):
                pods = sorted(matches.matching(query), key=lambda pod: pod.key)
                found.update(by_domain(pods, self._view, topology_key))
                self._complete.add(asked)
            else:
                found[domain] = self._scan(query, self._nodes_in(topology_key, domain))
        return found.get(domain, [])[: MAX_NAMED + 1]

    def anywhere(self, query: AllOf, keys: tuple[str, ...]) -> list[Pod]:
        """Like `matching`, over all the nodes that have one of the topology keys."""
        if (query, keys) not in self._anywhere:
            nodes, pods = self._view.nodes, self._view.matches.matching(query)
            counted = (pod for pod in pods if not nodes[pod.node].labels.keys().isdisjoint(keys))
            self._anywhere[query, keys] = first_by_name(counted, MAX_NAMED + 1)
        return self._anywhere[query, keys]

    def _scan(self, query: AllOf, nodes: list[str]) -> list[Pod]:
        residents = self._view.residents
        pods: Iterable[Pod] = (pod for node in nodes for pod in residents(node).values())
        selects = self._view.namespaces.selects
        hits = (pod for pod in pods if all(selects(selector, pod) for selector in query))
        return sorted(islice(hits, MAX_NAMED + 1), key=lambda pod: pod.key)

    def _size(self, topology_key: str, domain: str) -> int:
        if (topology_key, domain) not in self._sizes:
            residents = map(self._view.residents, self._nodes_in(topology_key, domain))
            self._sizes[topology_key, domain] = sum(map(len, residents))
        return self._sizes[topology_key, domain]

    def _nodes_in(self, topology_key: str, domain: str) -> list[str]:
        if topology_key not in self._nodes:
            groups = self._nodes[topology_key] = {}
            for node, value in self._view.topology.domains(topology_key).items():
                groups.setdefault(value, []).append(node)
        return self._nodes[topology_key].get(domain, [])
