"""Whether the scheduler beside us leads. We follow its Lease and hold no election of our own."""

import logging
import math

from extender.kube.client import Api, namespaced_path
from extender.kube.errors import KubeError, NotFound
from extender.util.clock import Clock

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
UNREADABLE_AFTER = 7.0
DEFAULT_LEASE_SECONDS = 15
TRUSTED_SHARE = 2 / 3
"""Of a lease's duration, as a scheduler's renewDeadline is: we stop before another can start."""


class Leadership:
    def __init__(self, api: Api, lease: str, identity: str, clock: Clock) -> None:
        namespace, _, name = lease.partition("/")
        self._api = api
        self._clock = clock
        self._path = namespaced_path(namespace, "leases", name, root="/apis/coordination.k8s.io/v1")
        self._identity = identity
        self._renewal: object = None
        self._holder = ""
        self._read_at = -math.inf
        self._leads_until = 0.0
        self.holds_lease = False
        """As of the last read that succeeded."""

    @property
    def readable(self) -> bool:
        return self._clock.now() - self._read_at < UNREADABLE_AFTER

    def leads(self) -> bool:
        return self._clock.now() < self._leads_until

    async def run(self) -> None:
        said = ""
        while True:
            try:
                await self._read()
                state, level = self._describe(), logging.INFO
            except KubeError as error:
                state, level = f"reading the scheduler's lease: {error}", logging.WARNING
            if state != said:
                log.log(level, "%s", state)
                said = state
            await self._clock.sleep(POLL_SECONDS)

    def _describe(self) -> str:
        if self.leads():
            return "our scheduler leads"
        holder = f"the lease was last held by {self._holder}" if self._holder else "nobody holds the lease"
        return f"our scheduler, {self._identity}, does not lead: {holder}"

    async def _read(self) -> None:
        asked = self._clock.now()
        try:
            spec = (await self._api.send("GET", self._path, timeout=5)).get("spec") or {}
        except NotFound:
            spec = {}
        self._holder = spec.get("holderIdentity") or ""
        self.holds_lease = bool(self._holder) and self._identity in (
            self._holder,
            self._holder.rpartition("_")[0],
        )
        if not self.holds_lease:
            self._leads_until = 0.0
        elif spec.get("renewTime") != self._renewal:
            # The holder's clock may differ. By ours, all we know is that it renewed after our last read.
            duration = spec.get("leaseDurationSeconds") or DEFAULT_LEASE_SECONDS
            self._leads_until = self._read_at + duration * TRUSTED_SHARE
        self._renewal, self._read_at = spec.get("renewTime"), asked
