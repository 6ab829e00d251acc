"""Controllers with no control plane: a clock that the test moves, and writes that are recorded."""

import asyncio
import contextlib
from collections import deque

from msgspec.structs import replace

from extender.cluster.store import Store
from extender.config import parse_settings
from extender.controllers.context import Context
from extender.kube.events import Events
from extender.kube.informers import CacheHealth
from extender.kube.memory_writes import MemoryWrites
from extender.model.kinds import PODS
from extender.model.pod import Pod
from tests.lab.clock import FakeClock
from tests.lab.records import record


class RecordingWrites(MemoryWrites):
    """Writes to the stand-in API server, and shows each reply in the cache as the live port does."""

    def __init__(self, server, cache):
        super().__init__(server)
        self._cache = cache
        self.calls = []
        self.failures = deque()
        """Raised by the next writes, other than Events."""
        self.events = []
        self.graceful = False
        """Victims terminate until the test deletes them."""

    async def nominate(self, pod, token, node):
        self._note("nominate" if node else "wake" if token else "withdraw", pod, node)
        return self._reply(pod, await super().nominate(pod, token, node))

    async def record_unschedulable(self, pod, since):
        self._note("record", pod)
        await super().record_unschedulable(pod, since)
        self._reply(pod, self._store.observed(PODS))

    async def narrow(self, controller, pod, spec, annotations=None):
        self._note(controller, pod, *(annotations or {}).values())
        await super().narrow(controller, pod, spec, annotations)
        self._reply(pod, self._store.observed(PODS))

    async def delete_victim(self, victim, preemptor):
        self._note("evict", victim)
        if self.graceful:
            await self._patch(victim, victim.annotations, victim=True, terminating=True)
            return True
        return await super().delete_victim(victim, preemptor)

    async def create_event(self, pod, reason, message, *, warning):
        self.events.append((pod.name, reason, message))

    def _note(self, verb, pod, *details):
        self.calls.append(" ".join(filter(None, (verb, pod.name, *details))))
        if self.failures:
            raise self.failures.popleft()

    def _reply(self, pod, version):
        self._cache.put_written(self._store.pods[pod.key], version)
        return version


class Health(CacheHealth):
    unbroken = True


class Offline:
    """`server` is the truth. Its changes to pods reach `store` at once, unless the watch is `lagging`."""

    def __init__(self, *objects, **settings):
        self.server, self.store, self.clock = Store(), Store(), FakeClock()
        self.writes = RecordingWrites(self.server, self.store)
        self.leading, self.health = True, Health()
        events = Events(self.writes, self.clock)
        self.context = Context(
            self.store,
            parse_settings(settings),
            self.clock,
            self.writes,
            events,
            self.health,
            lambda: self.leading,
        )
        self._backlog = None
        self.server.subscribe(PODS, self._watch)
        self.put(*objects)

    def put(self, *objects):
        for each in map(record, objects):
            if isinstance(each, Pod):
                self.server.put(replace(each, version=self._next_version()))
            else:
                self.store.put(each)

    def update(self, name, **fields):
        self.server.put(replace(self.pod(name), version=self._next_version(), **fields))

    def delete(self, name):
        self.server.delete(PODS, f"default/{name}")

    def pod(self, name):
        return self.server.pods[f"default/{name}"]

    @contextlib.contextmanager
    def lagging(self):
        self._backlog = []
        yield
        backlog, self._backlog = self._backlog, None
        for event in backlog:
            self._deliver(*event)

    async def after(self, seconds):
        """The writes made since the last call, once this much more time has passed."""
        await self.clock.advance(seconds)
        calls, self.writes.calls = self.writes.calls, []
        return calls

    @contextlib.asynccontextmanager
    async def running(self, *controllers):
        tasks = [asyncio.create_task(each.run()) for each in (*controllers, self.context.events)]
        await self.clock.advance()
        yield self
        for task in tasks:
            assert task.cancel(), task.result()

    def _next_version(self):
        self.server.observe(PODS, self.server.observed(PODS) + 1)
        return str(self.server.observed(PODS))

    def _watch(self, before, after):
        event = (after or before).key, after, int(after.version if after else self._next_version())
        self._deliver(*event) if self._backlog is None else self._backlog.append(event)

    def _deliver(self, key, pod, version):
        self.store.put(pod, version) if pod else self.store.delete(PODS, key, version)
        self.store.observe(PODS, version)
