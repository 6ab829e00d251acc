"""Label sets, shared between the objects that carry equal ones."""

import re
from collections.abc import Mapping
from functools import lru_cache
from weakref import WeakValueDictionary

Labels = Mapping[str, str]

ANNOTATION_PREFIX = "kube-extender.dev/"
FLAVOR = ANNOTATION_PREFIX + "flavor"
"""Both the scheduling gate and the annotation that records the choice."""

LONGEST_SHARED = 317
"""No longer text is shared than a label key can be. A shared string outlives its users, and could be huge."""


_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


def is_label_value(text: str) -> bool:
    return _VALUE.fullmatch(text) is not None


class _SharedLabels(dict[str, str]):
    __slots__ = ("__weakref__",)


# Keyed by hash, because a key that contained the labels would double the cost of a unique set.
_shared: WeakValueDictionary[int, _SharedLabels] = WeakValueDictionary()


@lru_cache(maxsize=1024)
def _first_copy(text: str) -> str:
    return text


def shared_text(text: str) -> str:
    """One copy of a string that keeps recurring, which saves memory and makes lookups by it quicker."""
    return _first_copy(text) if len(text) <= LONGEST_SHARED else text


@lru_cache(maxsize=64)
def shared_set(texts: frozenset[str]) -> frozenset[str]:
    return texts


def shared_labels(labels: Labels | None) -> Labels:
    labels = labels or {}
    fingerprint = hash(frozenset(labels.items()))
    known = _shared.get(fingerprint)
    if known is None or known != labels:
        known = _shared[fingerprint] = _SharedLabels(
            zip(map(shared_text, labels), map(shared_text, labels.values()), strict=True)
        )
    return known
