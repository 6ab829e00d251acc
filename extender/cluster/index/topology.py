"""Nodes, and the domain that each is in for every label key."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, compress, repeat
from operator import eq

from cachetools import LRUCache

from extender.cluster.index.counts import bump, file_under
from extender.model.labels import Labels
from extender.model.node import Node

MAX_REMEMBERED = 64


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.names: set[str] = set()
        """The keys of `nodes` again, as a set checks many names in half the time."""
        self._domains: dict[str, dict[str, str]] = {}
        self._members: dict[str, dict[str, set[str]]] = {}
        """The other way round, for the keys that `within` was asked about."""
        self._self_named: dict[str, int] = {}
        """By key, how many nodes have their own name as its value."""
        self._labelled: LRUCache[object, Collection[str]] = LRUCache(MAX_REMEMBERED)

    def copy(self) -> "Topology":
        other = Topology()
        other.nodes, other.names = dict(self.nodes), set(self.names)
        other._domains = {key: dict(domains) for key, domains in self._domains.items()}
        other._self_named = dict(self._self_named)
        return other

    def domains(self, key: str) -> Mapping[str, str]:
        """Node name to domain, for the nodes that have the key."""
        return self._domains.get(key, {})

    def domains_of(self, names: Sequence[str], key: str) -> Sequence[str | None]:
        """What to look each node up by in counts by domain."""
        domain_of = self.domains(key)
        # As with hostnames. A node that lacks the key is then not the name of any domain either.
        if self._self_named.get(key) == len(domain_of):
            return names
        return list(map(domain_of.get, names))

    def within(self, names: Sequence[str], key: str, domains: Mapping[str, object]) -> set[str]:
        """Those of the nodes, all known, that are in one of the domains.

        Most rules concern a few nodes, or all but a few. Starting from those spares a lookup for each name.
        """
        domain_of = self._domains.get(key)
        if not domain_of or not domains:
            return set()
        members = self._members.get(key) or self._index_members(key)
        few = len(names) * len(members) / len(domain_of) / 2
        if len(domains) <= few:
            return _nodes_of(members, domains).intersection(names)
        if len(members) <= len(names) and len(domain_of) == len(self.nodes):
            others = members.keys() - domains.keys()
            if len(others) <= few:
                return set(names) - _nodes_of(members, others)
        return set(compress(names, map(domains.__contains__, self.domains_of(names, key))))

    def outside(self, names: Sequence[str], key: str, domains: Mapping[str, object]) -> set[str]:
        """Those of the nodes, all known, that are in none of the domains."""
        members = self._members.get(key)
        all_have_key = len(self.domains(key)) == len(self.nodes)
        if members and all_have_key and len(members) <= len(names) and members.keys() <= domains.keys():
            return set()
        return set(names) - self.within(names, key, domains)

    def _index_members(self, key: str) -> dict[str, set[str]]:
        members = self._members[key] = {}
        for name, domain in self._domains[key].items():
            file_under(members, domain, name, 1)
        return members

    def labelled(self, wanted: Labels, keys: Iterable[str] = ()) -> Collection[str]:
        """The nodes that have these labels, and any value for these keys. Kept until a node changes."""
        question = frozenset(wanted.items()), frozenset(keys)
        if question not in self._labelled:
            names: Iterable[str] = self.nodes
            for key, value in wanted.items():
                names = list(names)
                names = compress(names, map(eq, map(self.domains(key).get, names), repeat(value)))
            for key in question[1]:
                names = filter(self.domains(key).__contains__, names)
            self._labelled[question] = dict.fromkeys(names)
        return self._labelled[question]

    def set(self, name: str, node: Node | None) -> None:
        self._labelled.clear()
        if old := self.nodes.get(name):
            for key, value in old.labels.items():
                del self._domains[key][name]
                bump(self._self_named, key, -(value == name))
                if key in self._members:
                    file_under(self._members[key], value, name, -1)
                if not self._domains[key]:
                    del self._domains[key]
                    self._members.pop(key, None)
        if node is None:
            self.nodes.pop(name, None)
            self.names.discard(name)
            return
        self.nodes[name] = node
        self.names.add(name)
        for key, value in node.labels.items():
            self._domains.setdefault(key, {})[name] = value
            bump(self._self_named, key, int(value == name))
            if key in self._members:
                file_under(self._members[key], value, name, 1)


def _nodes_of(members: Mapping[str, set[str]], domains: Iterable[str]) -> set[str]:
    return set(chain.from_iterable(map(members.get, domains, repeat(()))))
