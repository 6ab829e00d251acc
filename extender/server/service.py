"""What the verbs share."""

from copy import copy

from extender.controllers.batches.controller import Batches
from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.kube.handover import Handover
from extender.server.in_flight import InFlight
from extender.server.late_binds import LateBinds


class VerbError(Exception):
    """A well-formed request that we turn down. The scheduler shows the message and retries."""


class VerbService:
    def __init__(self, context: Context, handover: Handover | None = None) -> None:
        self.handover = handover
        self.context = context
        self.store, self.clock = context.store, context.clock
        self.settings = context.settings
        """In the mode of the routes that this service answers."""
        self.in_flight = InFlight(context)
        self.late_binds = LateBinds(context, self.in_flight)
        self.pending = PendingPods(context, self.in_flight.awaits_related)
        self.batches = Batches(context, self.pending, self.late_binds)

    def in_full_mode(self) -> "VerbService":
        """For the routes of full mode. It shares everything with this service but the settings."""
        full = copy(self)
        full.settings = self.settings.in_full_mode()
        return full

    def problem(self) -> str | None:
        return self.context.cache.problem()
