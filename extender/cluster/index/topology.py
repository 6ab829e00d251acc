"""Nodes, the domain that each is in for every label key, and their images."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from itertools import chain, compress, repeat

from extender.cluster.index.counts import bump, file_under
from extender.cluster.index.images import ImageIndex
from extender.model.node import MinorVersion, Node
from extender.model.selector import (
    DOES_NOT_EXIST,
    EXISTS,
    GT,
    LT,
    NOT_IN,
    NodeSelector,
    NodeTerm,
    Requirement,
)
from extender.util.lookup import look_up

_NEGATIVE = (NOT_IN, DOES_NOT_EXIST)


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.names: set[str] = set()
        """The keys of `nodes` again, as a set checks many names in half the time."""
        self.images = ImageIndex()
        self._domains: dict[str, dict[str, str]] = {}
        self._members: dict[str, dict[str, set[str]]] = {}
        """The other way round, for the keys that `within` was asked about."""
        self._self_named: dict[str, int] = {}
        """By key, how many nodes have their own name as its value."""
        self._releases: dict[MinorVersion, int] = {}
        self._shared_keys: set[str] = set()
        self._shares_images = False

    def copy(self) -> "Topology":
        """The two share the images, and the indexes of each label key, until either changes them."""
        other = Topology()
        other.nodes, other.names, other.images = dict(self.nodes), set(self.names), self.images
        other._domains, other._members = dict(self._domains), dict(self._members)
        other._self_named, other._releases = dict(self._self_named), dict(self._releases)
        for each in (self, other):
            each._shared_keys, each._shares_images = set(self._domains), True
        return other

    @property
    def release(self) -> MinorVersion:
        """The newest kubelet's. The control plane is no older. It is (0, 0) if no node says."""
        return max(self._releases, default=(0, 0))

    def label_keys(self) -> Collection[str]:
        """The label keys that some node has."""
        return self._domains.keys()

    def domains(self, key: str) -> Mapping[str, str]:
        """Node name to domain, for the nodes that have the key."""
        return self._domains.get(key, {})

    def domains_of(self, names: Sequence[str], key: str) -> Sequence[str | None]:
        """What to look each node up by in counts by domain."""
        domain_of = self.domains(key)
        # As with hostnames. A node that lacks the key is then not the name of any domain either.
        if self._self_named.get(key) == len(domain_of):
            return names
        return look_up(domain_of, names, None)

    def by_domain(self, by_node: Mapping[str, int], key: str) -> dict[str, int]:
        """Counts by node, added up for each domain."""
        domains = self.domains(key)
        counts: dict[str, int] = {}
        for node, amount in by_node.items() if domains else ():
            if (domain := domains.get(node)) is not None:
                bump(counts, domain, amount)
        return counts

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

    def over(self, names: Sequence[str], key: str, counts: Mapping[str, int], most: int) -> set[str]:
        """Those of the nodes, all known, whose domain's count is above `most`."""
        if not most:
            return self.within(names, key, counts)
        if len(counts) <= len(names):
            return self.within(names, key, {domain: None for domain, count in counts.items() if count > most})
        domains = self.domains_of(names, key)
        return {name for name, domain in zip(names, domains, strict=True) if counts.get(domain, 0) > most}  # type: ignore[arg-type]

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

    def matching(self, term: NodeTerm, names: AbstractSet[str]) -> AbstractSet[str]:
        """Those of the nodes that the term matches. An empty or invalid term matches none."""
        if not term.can_match:
            return frozenset()
        tests = [(r, r.key) for r in term.expressions] + [(r, "") for r in term.fields]
        # The positive ones first: they are cheap, and usually leave few nodes.
        for requirement, key in sorted(tests, key=lambda test: test[0].operator in _NEGATIVE):
            named = self._named_by(requirement, key, names)
            names = names - named if requirement.operator in _NEGATIVE else named
            if not names:
                break
        return names

    def selected(self, selector: NodeSelector | None, names: AbstractSet[str]) -> AbstractSet[str]:
        """Those of the nodes that match one of its terms. With no selector, all."""
        if selector is None:
            return names
        return set[str]().union(*(self.matching(term, names) for term in selector.terms))

    def _named_by(self, requirement: Requirement, key: str, names: AbstractSet[str]) -> AbstractSet[str]:
        """With no key, the requirement is about the node's name."""
        if not key:
            return names & set(requirement.values)
        domain_of = self.domains(key)
        if not domain_of or requirement.operator in (EXISTS, DOES_NOT_EXIST):
            return domain_of.keys() & names
        members = self._members.get(key) or self._index_members(key)
        values: Iterable[str] = requirement.values
        if requirement.operator in (GT, LT):
            values = [value for value in members if requirement.matches({key: value})]
        return set[str]().union(*(members[value] & names for value in values if value in members))

    def set(self, name: str, node: Node | None) -> None:
        old = self.nodes.get(name)
        images = (old.images if old else (), node.images if node else ())
        if images[0] != images[1]:
            if self._shares_images:
                self.images, self._shares_images = self.images.copy(), False
            self.images.node_changed(*images)
        for each, sign in ((old, -1), (node, 1)):
            if each and each.release:
                bump(self._releases, each.release, sign)
        before, after = (each.labels if each else {} for each in (old, node))
        for labels, others, sign in ((before, after, -1), (after, before, 1)):
            for key, value in labels.items():
                if others.get(key) != value:
                    self._change_label(name, key, value, sign)
        if node:
            self.nodes[name] = node
            self.names.add(name)
        elif old:
            del self.nodes[name]
            self.names.remove(name)

    def _change_label(self, name: str, key: str, value: str, sign: int) -> None:
        if key in self._shared_keys:
            self._shared_keys.remove(key)
            self._domains[key] = dict(self._domains[key])
            if key in self._members:
                self._members[key] = dict(self._members[key])
        bump(self._self_named, key, sign * (value == name))
        # A copy may share the set of a domain, so it is replaced and never changed.
        if (members := self._members.get(key)) and (nodes := members.pop(value, set()) ^ {name}):
            members[value] = nodes
        if sign > 0:
            self._domains.setdefault(key, {})[name] = value
        elif len(self._domains[key]) > 1:
            del self._domains[key][name]
        else:
            del self._domains[key]
            self._members.pop(key, None)


def _nodes_of(members: Mapping[str, set[str]], domains: Iterable[str]) -> set[str]:
    return set(chain.from_iterable(map(members.get, domains, repeat(()))))
