"""The changes that we suggest, as data. `render/phrases.py` puts them into words."""

import enum
from collections.abc import Mapping

from msgspec import Struct

from extender.model.labels import Labels
from extender.model.quantity import Amounts, Share
from extender.simulate.pools.pool import Place


class AddNodes(Struct, frozen=True):
    count: int
    place: Place
    size: Amounts
    """What each can allocate, and by driver its devices."""
    labels: Labels
    """Those that tell it from the cluster's other nodes."""


class DeleteBudget(Struct, frozen=True):
    budget: str
    overlaps: str


class SetBudgetField(Struct, frozen=True):
    budget: str
    field: str
    """As a manifest spells it."""
    value: Share | str


class RaiseQuota(Struct, frozen=True):
    quota: str
    hard: Mapping[str, int]


class SetMaxUnavailable(Struct, frozen=True):
    pods: int


class DeletePods(Struct, frozen=True):
    pods: list[str]
    force: bool
    """Their node is unreachable."""


class NoStrategyHelps(Struct, frozen=True):
    replicas: int
    because_of_disk: bool


class SpreadBy(Struct, frozen=True):
    topology_key: str


class SimpleFix(enum.Enum):
    NO_SURGE = enum.auto()
    HONOR_TAINTS = enum.auto()
    RECREATE = enum.auto()
    RECREATE_TO_FREE_DISK = enum.auto()
    LABEL_KEYS_HELP_LATER = enum.auto()
    ADDING_LABEL_KEYS_HELPS_LATER = enum.auto()


ClusterChange = AddNodes | DeleteBudget | SetBudgetField
Fix = RaiseQuota | SetMaxUnavailable | DeletePods | NoStrategyHelps | SpreadBy | SimpleFix
"""For one stuck workload: a change that lets it run, or the reason that an obvious change does not."""
