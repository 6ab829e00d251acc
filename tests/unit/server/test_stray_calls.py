"""A call about one pod, on any route, changes nothing for the others."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from extender.controllers.pending.controller import PendingController
from extender.scheduling.scheduler_message import signed
from extender.server.app import verbs_app
from extender.server.service import VerbService
from extender.server.verbs.bind import bind
from extender.server.verbs.filter import filter_nodes
from extender.server.wire import BindRequest, NodesRequest
from tests.lab.objects import ZONE, node, pod, spread, term
from tests.lab.offline import Offline
from tests.lab.records import record
from tests.lab.volumes import claim, storage_class

WEB = {"app": "web"}
EVENLY = {"topologySpreadConstraints": [spread(WEB)]}
NODES = [node("a", zone="x"), node("b", zone="y")]
NO_NODE = f"0/2 nodes are available: 1 {signed('node(s) did not match')}."
NOWHERE = {"near": [term({"app": "absent"})]}


class Server(Offline):
    def __init__(self, *objects):
        super().__init__()
        self.service = VerbService(self.context)
        self.full = self.service.in_full_mode()
        self.put(*objects)

    async def finish(self, call):
        task = asyncio.ensure_future(call)
        await self.clock.advance()
        while not task.done():
            await self.clock.advance(0.005)
        return task.result()

    async def filter(self, asked, names="ab", *, full=False):
        """`asked` is the name of a pod of the cluster, or the manifest of one that it lacks."""
        request = NodesRequest(self.pod(asked) if isinstance(asked, str) else record(asked), list(names))
        return (await self.finish(filter_nodes(self.full if full else self.service, request)))["NodeNames"]

    async def keep_refusing(self, asked, names="ab"):
        """Long enough for a batch to place the pods behind it without proof."""
        for _ in range(8):
            assert await self.filter(asked, names) == []
            await self.after(0.2)

    def placed(self):
        return {each.name: each.node for each in self.server.pods.values() if each.node}


@pytest.fixture
async def start():
    async with contextlib.AsyncExitStack() as stack:

        async def start(*objects):
            server = Server(*objects)
            controller = PendingController(server.context, server.service.pending)
            return await stack.enter_async_context(server.running(controller))

        yield start


async def test_a_call_that_is_waiting_keeps_its_mode(aiohttp_client):
    at = Server(*NODES, pod("old", WEB, node="a"))
    client, waiting, resume = await aiohttp_client(verbs_app(at.service)), asyncio.Event(), asyncio.Event()

    async def wait_for_related(asked, _settings):
        if asked.name == "even":
            waiting.set()
            await resume.wait()

    async def passing(route, asked):
        reply = await client.post(route, json={"Pod": asked, "NodeNames": ["a", "b"]})
        return (await reply.json())["NodeNames"]

    at.service.in_flight.wait_for_related = wait_for_related
    even = asyncio.create_task(passing("/full/filter", pod("even", WEB, **EVENLY)))
    await waiting.wait()
    assert await passing("/filter", pod("stray", WEB, **EVENLY)) == ["a", "b"]
    resume.set()
    assert await even == ["b"]


@pytest.mark.parametrize(
    ("own_call", "stray_is_full", "probe"),
    [
        ("full", False, "nominate urgent a"),
        ("plain", True, "wake urgent"),
        (None, False, "nominate urgent a"),
    ],
    ids=["full mode", "offload", "after a restart"],
)
async def test_the_evictor_goes_by_the_pods_own_mode(start, own_call, stray_is_full, probe):
    """Only spread refuses the node, so it is nominated for the probe unless spread is the scheduler's."""
    sample = [f"b{index}" for index in range(100)]
    at = await start(
        node("a", zone="x"),
        *(node(name, zone="y", unschedulable=True) for name in sample),
        pod("old", WEB, node="a"),
        pod("urgent", WEB, priority=100, **EVENLY),
    )
    if own_call:
        at.service.pending.refused(at.pod("urgent"), sample, full_mode=own_call == "full")
    at.update("urgent", scheduling_failure=NO_NODE)
    await at.filter(pod("stray"), full=stray_is_full)
    assert await at.after(1) == [probe]


@pytest.mark.parametrize("full", [True, False])
async def test_a_late_bind_from_before_a_restart_counts_in_the_mode_of_whoever_asks(start, full):
    disk = [storage_class("late"), claim("data", "late", selected="a")]
    slow = pod("slow", WEB, claims=["data"], schedulerName="unlisted", **EVENLY)
    at = await start(*NODES, *disk, slow, pod("next", WEB, **EVENLY))
    await at.filter(pod("stray"), full=not full)
    assert await at.filter("next", full=full) == ([] if full else ["a", "b"])


@pytest.mark.parametrize("exists", [True, False], ids=["not watched yet", "made up"])
@pytest.mark.parametrize("offered", ["a", "ab"])
async def test_only_a_pod_that_exists_keeps_others_out_while_it_binds_late(start, exists, offered):
    apart = {"apart": [term(WEB, ZONE)]}
    at = await start(*NODES, storage_class("late"), claim("data", "late"), pod("next", WEB, **apart))
    slow = pod("slow", WEB, claims=["data"], **apart)
    with at.lagging():
        at.put(*[slow] * exists)
        assert await at.filter(slow, offered) == list(offered)
        assert ("a" in await at.filter("next")) is not exists


async def test_calls_about_a_made_up_pod_start_no_batch(start):
    at = await start(*NODES, pod("queued"))
    await at.keep_refusing(pod("stray", **NOWHERE))
    assert at.placed() == {}


async def test_a_made_up_pod_vouches_for_no_node(start):
    nodes = [node("a"), node("b"), node("barred", cpu=64)]
    at = await start(*nodes, pod("hopeless", priority=5, **NOWHERE), pod("queued", cpu=1))
    await at.filter(pod("stray", **NOWHERE), ["a", "barred"])
    await at.keep_refusing("hopeless")
    assert at.placed()["queued"] in ("a", "b")


async def test_another_schedulers_pods_become_ours_by_a_bind_and_not_by_a_question(start):
    other = {"schedulerName": "other"}
    at = await start(*NODES, pod("hopeless", **NOWHERE, **other), pod("first", **other), pod("next", **other))
    await at.keep_refusing("hopeless")
    assert at.placed() == {}
    await at.finish(bind(at.service, BindRequest("default/first", at.pod("first").uid, "a")))
    await at.keep_refusing("hopeless")
    assert at.placed().keys() == {"first", "next"}


@pytest.mark.parametrize("closed", ["the scheduler's", "the stray's"])
async def test_only_the_schedulers_own_connection_shows_that_it_restarted(start, closed):
    at = await start(*NODES, pod("queued"))
    batches, queued, open_connections = (
        at.service.batches,
        at.pod("queued"),
        {"the scheduler's", "the stray's"},
    )

    def connection(name):
        return SimpleNamespace(is_closing=lambda: name not in open_connections)

    batches.called_over(connection("the scheduler's"), queued)
    batches.trust.in_profile_of(queued).allowance = 64
    batches.called_over(connection("the stray's"), record(pod("stray")))
    open_connections.remove(closed)
    batches.called_over(connection("the scheduler's"), queued)
    assert batches.trust.in_profile_of(queued).allowance == (64 if closed == "the stray's" else 0)
