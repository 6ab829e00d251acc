"""The controllers against a real API server, with something going wrong just before a write."""

import asyncio
from contextlib import asynccontextmanager
from unittest.mock import Mock

from extender.cluster.store import Store
from extender.config import kinds_needed, parse_settings
from extender.controllers.context import Context
from extender.controllers.flavors import controller as gates
from extender.controllers.tolerations import TolerationsController
from extender.kube.client import connect
from extender.kube.errors import Conflict, Unreachable
from extender.kube.events import Events
from extender.kube.informers import Informers
from extender.kube.kubeconfig import Access
from extender.kube.writes import LiveWrites
from extender.model.kinds import FLAVORS
from extender.util.clock import Clock
from tests.lab.flavors import choices, flavor, gated, gates_of, pool_node, told
from tests.lab.objects import pod, runtime_class, toleration
from tests.lab.waiting import wait_for

RESERVED_THEN_SPOT = [flavor("reserved"), flavor("spot")]


class MeddledWrites(LiveWrites):
    """Calls `meddle(pod name, attempt)` between a controller's decision and its patch."""

    def __init__(self, api, cluster, meddle):
        super().__init__(api, cluster, Clock())
        self.meddle = meddle
        self.attempts = []
        self.conflicts = 0

    async def narrow(self, controller, pod, *patch):
        self.attempts.append(pod.name)
        await asyncio.to_thread(self.meddle, pod.name, self.attempts.count(pod.name))
        try:
            await super().narrow(controller, pod, *patch)
        except Conflict:
            self.conflicts += 1
            raise


@asynccontextmanager
async def controllers(plane, flavors=(), *, meddle=lambda *_: None, leads=lambda: True, unwatched=None):
    cluster, settings = Store(), parse_settings({"flavors": list(flavors)})
    async with connect(Access(plane.kubeconfig())) as api, asyncio.TaskGroup() as group:
        informers = Informers(
            api, cluster, [kind for kind in kinds_needed(settings) if kind is not unwatched]
        )
        writer = MeddledWrites(api, cluster, meddle)
        context = Context(cluster, settings, Clock(), writer, Events(writer, Clock()), informers, leads)
        parts = [gates.FlavorController(context), TolerationsController(context), context.events, informers]
        tasks = [group.create_task(part.run()) for part in parts]
        yield context
        for task in tasks:
            task.cancel()


async def until(condition):
    return await asyncio.to_thread(wait_for, condition)


async def test_a_pod_edited_before_our_patch_is_judged_again(plane, api):
    mine = toleration("mine")

    def edit(name, attempt):
        if attempt == 1:
            added = {"op": "add", "path": "/spec/tolerations/-", "value": mine}
            api.patch(
                "Pod", name, [added, {"op": "add", "path": "/spec/nodeSelector", "value": {"disk": "ssd"}}]
            )

    api.create_all([pool_node("r", "reserved"), pool_node("s", "spot", {"disk": "ssd"}), gated("job")])
    async with controllers(plane, RESERVED_THEN_SPOT, meddle=edit) as context:
        assert await until(lambda: choices(api)) == {"job": "spot"}
        await until(lambda: context.writes.conflicts == 1)

    spec = api.get("Pod", "job")["spec"]
    assert spec["nodeSelector"] == {"disk": "ssd", "pool": "spot"}
    assert mine in spec["tolerations"]


async def test_a_failed_patch_is_retried_and_keeps_its_room(plane, api):
    def fail(name, attempt):
        if name == "old" and attempt <= 2:
            raise Unreachable("the connection broke")

    for each in (pool_node("r", "reserved", cpu=1), gated("old", cpu=1), gated("young", cpu=1)):
        api.create(each)
    async with controllers(plane, RESERVED_THEN_SPOT, meddle=fail) as context:
        assert await until(lambda: choices(api)) == {"old": "reserved"}
        assert context.writes.attempts == ["old"] * 3


async def test_a_pod_whose_patch_is_always_refused_lets_others_by(plane, api, monkeypatch):
    monkeypatch.setattr(gates, "FAILURES_WITH_ROOM", 1)
    invalid = toleration("k", effect="NoSchedule", tolerationSeconds=5)
    api.create(pool_node("r", "reserved", cpu=1))
    api.create(gated("old", cpu=1))
    api.create(gated("young", cpu=1, tolerations=[toleration("k")]))

    async with controllers(plane, [flavor("reserved", tolerations=[invalid])]):
        assert await until(lambda: choices(api)) == {"young": "reserved"}
        [message] = await until(lambda: told(api, "old", "FlavorNotApplied"))

    assert "effect must be 'NoExecute'" in message


async def test_a_flavor_that_cannot_be_read_is_not_passed_over(plane, api):
    api.create_all([pool_node("s", "spot"), gated("job")])
    async with controllers(plane, [{"name": "reserved"}, flavor("spot")], unwatched=FLAVORS):
        [message] = await until(lambda: told(api, "job", "NoFlavor"))
    assert message.endswith("reserved: ResourceFlavors cannot be read at the moment")
    assert gates_of(api, "job")


async def test_a_standby_writes_nothing_until_it_leads_and_then_retries(plane, api):
    def fail(name, attempt):
        if name == "boxed" and attempt == 1:
            raise Unreachable("the connection broke")

    api.create_all([pool_node("r", "reserved"), runtime_class("box")])
    api.create_all([gated("job"), pod("boxed", runtimeClassName="box")])
    api.patch("RuntimeClass", "box", {"scheduling": {"tolerations": [toleration("box")]}})
    leads = Mock(return_value=False)

    async with controllers(plane, RESERVED_THEN_SPOT, meddle=fail, leads=leads) as context:
        await until(lambda: context.cache.problem() is None)
        leads.reset_mock()
        await until(lambda: leads.call_count >= 8)  # the controllers have work, and keep asking
        assert not context.writes.attempts
        leads.return_value = True
        await until(lambda: choices(api) == {"job": "reserved"})
        await until(lambda: toleration("box") in api.get("Pod", "boxed")["spec"]["tolerations"])
