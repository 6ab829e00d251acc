"""What the verbs share."""

from extender.cluster.reservations import Event, State
from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.kube.handover import Handover
from extender.model.pod import Pod
from extender.server.in_flight import InFlight


class VerbError(Exception):
    """A well-formed request that we turn down. The scheduler shows the message and retries."""


class Service:
    def __init__(self, context: Context, handover: Handover | None = None) -> None:
        self.handover = handover
        self.context = context
        self.store, self.settings, self.clock = context.store, context.settings, context.clock
        self.pending = PendingPods(context)
        self.in_flight = InFlight(context.store, context.settings, context.clock)

    def problem(self) -> str | None:
        return self.context.cache.problem()

    def nominates(self, pod: Pod) -> bool:
        """A controller will look after the pod if we refuse it."""
        return self.context.leads() and pod.spec.scheduler in self.settings.scheduler_names

    def cycle_began(self, pod: Pod) -> None:
        """A new scheduling cycle shows that any earlier one for the pod has failed."""
        reservation = self.store.reservations.get(pod.uid)
        if reservation and reservation.state is State.ASSUMED:
            self.store.advance(reservation, Event.CYCLE_FAILED, self.clock.now())
