import asyncio
import contextlib

import pytest

from extender.controllers.batches.conditions import ConditionsController
from extender.model.kinds import PODS
from extender.scheduling.choice import rank
from extender.scheduling.placement import Placement
from extender.server.service import VerbError, VerbService
from extender.server.verbs.bind import bind
from extender.server.verbs.filter import filter_nodes
from extender.server.wire import BindRequest, NodesRequest
from extender.util.steps import result_of
from tests.lab.offline import Offline


class Cycles:
    """Calls the verbs one step at a time, for races that a real scheduler does not produce on demand."""

    def __init__(self, world):
        self.world, self.service = world, VerbService(world.context)
        self.bound_by_batch = []
        self.bind_faults = {}
        """By pod name: an error to raise, or an event to wait for."""
        write, self._binding = world.writes.bind, set()

        async def faulty(pod):
            fault = self.bind_faults.pop(pod.name, None)
            if isinstance(fault, Exception):
                raise fault
            if fault:
                await fault.wait()
            await write(pod)
            world.update(pod.name)
            if pod.name not in self._binding:
                self.bound_by_batch.append(pod.name)

        world.writes.bind = faulty

    async def finish(self, call):
        task = asyncio.ensure_future(call)
        await self.world.clock.advance()
        while not task.done():
            await self.world.clock.advance(0.005)
        return task.result()

    async def filter(self, pod, names=None):
        """The nodes that it passes."""
        pod = self.world.pod(pod) if isinstance(pod, str) else pod
        request = NodesRequest(pod, list(names or self.world.store.nodes))
        reply = await self.finish(filter_nodes(self.service, request))
        return (
            [each["metadata"]["name"] for each in reply["Nodes"]["items"]]
            if reply["Nodes"]
            else reply["NodeNames"]
        )

    async def bind(self, name, node):
        """The error, if any."""
        self._binding.add(name)
        pod = self.world.pod(name)
        try:
            await self.finish(bind(self.service, BindRequest(pod.key, pod.uid, node)))
        except VerbError as error:
            return str(error)
        return ""

    async def cycle(self, name, among=None, settings=None):
        """As stock would run it, with these settings and only these nodes."""
        pod, store, settings = self.world.pod(name), self.world.store, settings or self.service.settings
        passing = await self.filter(pod, Placement.of(pod, store, settings).feasible(among))
        assert not await self.bind(name, result_of(rank(pod, store, settings, passing))[0])

    async def drain(self, **options):
        while pending := [pod for pod in self.world.server.table(PODS).values() if not pod.node]:
            await self.cycle(pending[0].name, **options)


@pytest.fixture
async def start():
    async with contextlib.AsyncExitStack() as stack:

        async def start(*objects, **settings):
            world = Offline(*objects, **settings)
            cycles = Cycles(world)
            jobs = cycles.service.batches.events, ConditionsController(world.context)
            await stack.enter_async_context(world.running(*jobs))
            return world, cycles

        yield start
