"""Remembers what the local rules said of each node, so that a full node is not judged again and again.

A verdict is dropped when its node or that node's pods change. Pods that need the same share verdicts.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from cachetools import LRUCache

from extender.cluster.view import View
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal

MAX_ROWS = 1024
"""A row takes a byte a node."""

_UNJUDGED, _PASSES, _FIRST_REFUSAL = range(3)
_IS = [bytes(code) + b"\1" + bytes(255 - code) for code in range(256)]
_IS_OPEN = b"\1\1" + bytes(254)


class Sifted(NamedTuple):
    remaining: list[str]
    refused: dict[Refusal, list[str]]
    """Each node is under its first refusal."""


@dataclass(slots=True)
class _Row:
    as_of: int
    codes: bytearray = field(default_factory=bytearray)
    """By the node's slot."""
    refusals: dict[Refusal, int] = field(default_factory=dict)
    """The code of each."""


class VerdictCache:
    """Takes the local rules of a `Placement`, which may be out of date, and nodes that are in the view."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._slots: dict[str, int] = {}
        self._rows: LRUCache[Hashable, _Row] = LRUCache(MAX_ROWS)

    def recall(self, local: Placement, names: Sequence[str]) -> Sifted:
        """Judges nothing, so the remaining nodes are those not known to be refused."""
        row, slots = self._row(local, names)
        codes = bytes(map(row.codes.__getitem__, slots))
        refused = {
            refusal: list(compress(names, codes.translate(_IS[code])))
            for refusal, code in row.refusals.items()
            if code in codes
        }
        return Sifted(list(compress(names, codes.translate(_IS_OPEN))), refused)

    def judge(self, local: Placement, names: Sequence[str]) -> Sifted:
        """The remaining nodes pass. Give it those that `recall` left."""
        row, slots = self._row(local, names)
        unjudged = [name for name, slot in zip(names, slots, strict=True) if row.codes[slot] != _PASSES]
        if not unjudged:
            return Sifted(list(names), {})
        for name in unjudged:
            row.codes[self._slots[name]] = _PASSES
        groups = local.first_refused(unjudged)
        for refusal, refused in groups.items():
            if len(row.refusals) + _FIRST_REFUSAL < len(_IS):
                row.refusals.setdefault(refusal, len(row.refusals) + _FIRST_REFUSAL)
            for name in refused:
                row.codes[self._slots[name]] = row.refusals.get(refusal, _UNJUDGED)
        passing = [name for name, slot in zip(names, slots, strict=True) if row.codes[slot] == _PASSES]
        return Sifted(passing, {refusal: list(refused) for refusal, refused in groups.items()})

    def clear(self) -> None:
        self._slots.clear()
        self._rows.clear()

    def _row(self, local: Placement, names: Sequence[str]) -> tuple[_Row, list[int]]:
        view, pod = self._view, local.cycle.pod
        if len(self._slots) > 2 * len(view.nodes):  # most belong to nodes that are gone
            self.clear()
        try:
            slots = list(map(self._slots.__getitem__, names))
        except KeyError:
            slots = [self._slots.setdefault(name, len(self._slots)) for name in names]
        # Priority decides which nominated pods count, and a pod's own nomination never does.
        cached = view.current(pod.key, pod.uid)
        nominee = pod.uid if cached and (cached.nominated_node or cached.node) else ""
        needs = (pod.spec.priority, nominee, *((type(rule), rule.needs) for rule in local.rules))
        row = self._rows.get(needs) if local.cycle.view is view else _Row(view.revision)
        if row is None:
            row = self._rows[needs] = _Row(view.revision)
        row.codes.extend(bytes(len(self._slots) - len(row.codes)))
        if row.as_of != view.revision:
            for name in view.changed_nodes(row.as_of):
                if name in self._slots:
                    row.codes[self._slots[name]] = _UNJUDGED
            row.as_of = view.revision
        return row, slots
