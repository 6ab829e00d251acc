import contextlib

import pytest

from extender.controllers.pending.controller import PendingController
from extender.controllers.pending.registry import PendingPods
from extender.scheduling.scheduler_message import SIGNATURE
from tests.lab.offline import Offline


class Desk(Offline):
    """The test plays the scheduler."""

    def __init__(self, *objects, **settings):
        super().__init__(*objects, **settings)
        self.pending = PendingPods(self.context)

    def refuse(self, name, *offered, also=""):
        """A cycle in which we refuse every node offered. Its end erases any nomination."""
        self.pending.refused(self.pod(name), offered, full_mode=False)
        self.fail(name, f"{also}1 node(s) didn't match{SIGNATURE}")

    def veto(self, name, *proposed, also=""):
        """A cycle in which the plugins refuse every node, and `preempt` allows no victims."""
        self.pending.preempt_called(self.pod(name), proposed, full_mode=False)
        self.fail(name, f"{also}1 Insufficient cpu. preemption: no candidate node for preemption")

    def fail(self, name, reasons):
        self.update(name, scheduling_failure=f"0/9 nodes are available: {reasons}.", nominated_node="")

    def entry(self, name):
        return self.pending.entries.get(f"default/{name}")


@pytest.fixture
async def desk():
    stack = contextlib.AsyncExitStack()

    async def start(*objects, **settings):
        made = Desk(*objects, **settings)
        return await stack.enter_async_context(made.running(PendingController(made.context, made.pending)))

    async with stack:
        yield start
