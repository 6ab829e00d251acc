"""Whether the scheduler beside us leads. We follow its Lease and hold no election of our own.

A watch tells of each change at once, but not when it happened: an event can be late, and the holder's clock
may differ from ours. So we also read the Lease now and then. What is newer than a read happened after it.
"""

import logging
import math
from collections.abc import Callable

from extender.kube.client import Api, namespaced_path
from extender.kube.errors import Forbidden, KubeError, NotFound, Unreachable
from extender.model.quantity import parse_integer
from extender.model.shape import RawMetadata, Shape
from extender.util.clock import Clock
from extender.util.codec import decode, read_shape
from extender.util.errors import BadInput
from extender.util.jobs import running, until

log = logging.getLogger(__name__)

DEFAULT_LEASE_SECONDS = 15
TRUSTED_SHARE = 2 / 3
"""Of a lease's duration, as a scheduler's renewDeadline is: we stop before another can start."""
READ_EVERY = 5.5
"""Makes 11 requests a minute, and leaves time for a renewal before the trust from the last read ends."""
READ_TIMEOUT = 5.0
WATCH_SECONDS = 300
RETRY_SECONDS = 1.0

_ROOT = "/apis/coordination.k8s.io/v1"


class _RawSpec(Shape):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    renew_time: str | None = None


class _RawLease(Shape):
    metadata: RawMetadata | None = None
    spec: _RawSpec | None = None

    @property
    def version(self) -> int:
        return parse_integer((self.metadata and self.metadata.resource_version) or "") or 0


class _RawEvent(Shape):
    type: str
    object: _RawLease


class Leadership:
    def __init__(self, api: Api, lease: str, identity: str, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._namespace, _, self._name = lease.partition("/")
        self._identity = identity
        self._spec = _RawSpec()
        self._version = self._version_watched = 0
        self._read_at = -math.inf
        self._leads_until = 0.0
        self._said = ""
        self.on_lost: Callable[[], object] = lambda: None
        self.problem: str | None = "the scheduler's lease has not been read yet"
        """Why we are not ready. After the first read, only a missing permission counts."""

    @property
    def holds_lease(self) -> bool:
        """Whether our scheduler had the Lease when we last saw it, however long ago."""
        holder = self._spec.holder_identity or ""
        return bool(holder) and self._identity in (holder, holder.rpartition("_")[0])

    @property
    def readable(self) -> bool:
        return self._clock.now() - self._read_at < READ_EVERY + READ_TIMEOUT

    def leads(self) -> bool:
        return self._clock.now() < self._leads_until

    async def run(self) -> None:
        while True:
            try:
                if self._until_next_read() <= 0:
                    await self._read()
                async with running([self._keep_reading()]) as reading:
                    await until(self._watch(), reading)
            except (KubeError, BadInput) as error:
                if isinstance(error, Forbidden):
                    self.problem = f"following the scheduler's lease needs get and watch: {error}"
                self._say(logging.WARNING, f"following the scheduler's lease: {error}")
            await self._clock.sleep(RETRY_SECONDS)

    @property
    def _duration(self) -> int:
        return self._spec.lease_duration_seconds or DEFAULT_LEASE_SECONDS

    def _until_next_read(self) -> float:
        """A lease that is shorter than usual is read more often, in proportion."""
        period = READ_EVERY * min(1, self._duration / DEFAULT_LEASE_SECONDS)
        return self._read_at + period - self._clock.now()

    async def _keep_reading(self) -> None:
        while True:
            expected = self._version
            await self._clock.sleep(max(0, self._until_next_read()))
            await self._read()
            if self._version_watched < expected <= self._version:
                raise Unreachable("the watch has fallen silent")

    async def _read(self) -> None:
        asked, known = self._clock.now(), self._version
        path = namespaced_path(self._namespace, "leases", self._name, root=_ROOT)
        try:
            lease = read_shape(await self._api.send("GET", path, timeout=READ_TIMEOUT), _RawLease)
        except NotFound:
            lease = _RawLease()
        # Unless the watch overtook it, a read is the truth, even if a restored etcd has set versions back.
        if self._version == known or lease.version > self._version:
            self._note(lease.version, lease.spec)
        self._read_at = asked

    async def _watch(self) -> None:
        path = namespaced_path(self._namespace, "leases", root=_ROOT)
        params = {
            "watch": "true",
            "fieldSelector": f"metadata.name={self._name}",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        async with self._api.stream(path, params, silence=WATCH_SECONDS + READ_TIMEOUT) as body:
            self.problem = None
            async for line in body:
                event = decode(line, _RawEvent)
                if event.type == "ERROR":
                    raise Unreachable("the API server ended the watch with an error")
                lease = event.object
                self._version_watched = lease.version
                if lease.version > self._version:
                    self._note(lease.version, None if event.type == "DELETED" else lease.spec)

    def _note(self, version: int, spec: _RawSpec | None) -> None:
        renewed_before, held = self._spec.renew_time, self.holds_lease
        self._version, self._spec = version, spec or _RawSpec()
        if not self.holds_lease:
            self._leads_until = 0.0
            if held:
                self.on_lost()
        elif self._spec.renew_time != renewed_before:
            self._leads_until = self._read_at + self._duration * TRUSTED_SHARE
        self._say(logging.INFO, self._describe())

    def _describe(self) -> str:
        if self.leads():
            return "our scheduler leads"
        holder = self._spec.holder_identity
        state = f"the lease was last held by {holder}" if holder else "nobody holds the lease"
        return f"our scheduler, {self._identity}, does not lead: {state}"

    def _say(self, level: int, state: str) -> None:
        if state != self._said:
            log.log(level, "%s", state)
            self._said = state
