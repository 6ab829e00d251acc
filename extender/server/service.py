"""What the verbs share."""

import asyncio

from extender.config import Settings
from extender.controllers.batches.controller import Batches
from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.kube.handover import Handover
from extender.server.in_flight import InFlight
from extender.server.late_binds import LateBinds


class VerbError(Exception):
    """A well-formed request that we turn down. The scheduler shows the message and retries."""


class Service:
    def __init__(self, context: Context, handover: Handover | None = None) -> None:
        self.handover = handover
        self.context = context
        self.store, self.clock = context.store, context.clock
        self._settings = {False: context.settings, True: context.settings.in_full_mode()}
        self._connection: asyncio.Transport | None = None
        self.in_flight = InFlight(context)
        self.late_binds = LateBinds(context, self.in_flight)
        self.pending = PendingPods(context, self.in_flight.holds_back)
        self.batches = Batches(context, self.pending, self.late_binds)

    @property
    def settings(self) -> Settings:
        return self.context.settings

    def called(self, *, full_mode: bool) -> None:
        """We serve one scheduler, and only its routes tell us which of its plugins are off."""
        self.context.settings = self._settings[full_mode]
        if self.handover:
            self.handover.scheduler_called()

    def filter_called_over(self, connection: asyncio.Transport | None) -> None:
        if self._connection and self._connection.is_closing():
            self.batches.connection_closed()
        self._connection = connection

    def problem(self) -> str | None:
        return self.context.cache.problem()
