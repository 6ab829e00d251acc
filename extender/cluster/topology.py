"""Nodes, and the domain that each is in for every label key."""

from collections.abc import Mapping

from extender.model.node import Node


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._domains: dict[str, dict[str, str]] = {}

    def domains(self, key: str) -> Mapping[str, str]:
        """Node name to domain, for the nodes that have the key."""
        return self._domains.get(key, {})

    def set(self, name: str, node: Node | None) -> None:
        if old := self.nodes.get(name):
            for key in old.labels:
                del self._domains[key][name]
                if not self._domains[key]:
                    del self._domains[key]
        if node is None:
            self.nodes.pop(name, None)
            return
        self.nodes[name] = node
        for key, value in node.labels.items():
            self._domains.setdefault(key, {})[name] = value
