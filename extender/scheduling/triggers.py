"""The changes that may let a refused pod pass. A rule declares them, and the controllers listen for them.

Any change to a node may help any pod, so no rule declares that.
"""

from dataclasses import dataclass

from extender.model.kinds import AnyKind
from extender.model.term import PodSelector


@dataclass(frozen=True, slots=True)
class Arrival:
    """A pod that the selector picks lands on a node."""

    selector: PodSelector


@dataclass(frozen=True, slots=True)
class Departure:
    """A pod that the selector picks leaves its node, or loses its nomination."""

    selector: PodSelector


@dataclass(frozen=True, slots=True)
class RepellerDeparture:
    """A pod whose required anti-affinity selects the refused pod leaves."""


@dataclass(frozen=True, slots=True)
class VolumeUserDeparture:
    """A pod with volumes or devices leaves its node, or loses its nomination."""


@dataclass(frozen=True, slots=True)
class Edit:
    """An object of this kind is created, changed or deleted. With no key, any object of the kind."""

    kind: AnyKind
    key: str | None = None


Trigger = Arrival | Departure | RepellerDeparture | VolumeUserDeparture | Edit
