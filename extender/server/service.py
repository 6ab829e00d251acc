"""What the verbs share."""

from extender.cluster.reservations import State
from extender.cluster.store import Cluster
from extender.config import Settings
from extender.controllers.context import Context
from extender.controllers.pending.registry import Waitlist
from extender.model.pod import Pod
from extender.server.brake import Brake
from extender.server.in_flight import InFlight


class VerbError(Exception):
    """A well-formed request that we turn down. The scheduler shows the message and retries."""


class Service:
    def __init__(self, cluster: Cluster, settings: Settings, live: Context | None = None) -> None:
        self.cluster = cluster
        self.settings = settings
        self.live = live
        """None on a snapshot."""
        self.waitlist = Waitlist(cluster, settings)
        self.in_flight = InFlight(cluster)
        self.brake = Brake()

    def problem(self) -> str | None:
        return self.live.informers.problem() if self.live else None

    def end_hold(self, pod: Pod) -> None:
        """A new scheduling cycle for the pod shows that the one for which we held a node has failed."""
        reservation = self.cluster.reservations.get(pod.uid)
        if reservation and reservation.state is State.HELD:
            self.cluster.release(reservation)
