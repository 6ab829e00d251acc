"""A reservation through each outcome of a bind. No informer runs, so only the bind moves it."""

import asyncio
import time
from dataclasses import replace

import pytest

from extender.cluster.reservations import Event, State
from extender.cluster.store import Store
from extender.config import Settings
from extender.controllers.binding import resolve, write_binding
from extender.controllers.context import Context
from extender.kube.client import connect
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access
from extender.kube.writes import LiveWrites
from extender.model.kinds import PODS
from extender.model.pod import parse_pod
from extender.util.clock import Clock
from tests.lab.fault_proxy import hold, is_bind, lose_reply, lose_request, status
from tests.lab.objects import pod
from tests.lab.process import free_port
from tests.lab.waiting import eventually


class Bind:
    def __init__(self, api, client, **spec):
        self.cluster = Store()
        writes = LiveWrites(client, self.cluster, Clock())
        self.context = replace(Context.of_snapshot(self.cluster, Settings()), writes=writes)
        self.pod = parse_pod(api.create(pod("web", **spec)))
        self.cluster.put(self.pod)

    @property
    def reservation(self):
        return self.cluster.reservations.get(self.pod.uid)

    @property
    def counted(self):
        """The reservation's state, and where the rules see the pod."""
        nodes = [name for name in ("n1", "n2") if self.cluster.residents(name)]
        return (self.reservation.state, *nodes) if self.reservation else tuple(nodes)

    async def write(self, *, in_doubt=False):
        reservation = self.cluster.reserve(self.pod, "n1", Event.BIND_SENT, time.monotonic())
        try:
            await write_binding(self.context, reservation, in_doubt=in_doubt)
        except KubeError:
            return "unknown" if self.cluster.is_live(reservation) else "failed"
        return "bound"


@pytest.fixture
def bind(api, client):
    return Bind(api, client)


def is_read(call):
    return call.method == "GET"


@pytest.mark.parametrize(
    ("fault", "outcome", "counted", "node"),
    [
        (lose_reply, "bound", (State.BOUND, "n1"), "n1"),
        (lose_request, "unknown", (State.UNKNOWN, "n1"), None),
        (status(500), "unknown", (State.UNKNOWN, "n1"), None),
        (status(408), "unknown", (State.UNKNOWN, "n1"), None),
        (status(429), "failed", (), None),
        (status(403), "failed", (), None),
    ],
    ids=["lost reply", "lost request", "500", "408", "429", "403"],
)
async def test_only_a_definite_refusal_frees_the_place(api, proxy, bind, fault, outcome, counted, node):
    proxy.inject(fault, when=is_bind)
    assert (await bind.write(), bind.counted, api.node_of("web")) == (outcome, counted, node)


async def test_bound_until_the_watch_confirms(api, bind):
    assert await bind.write() == "bound"
    bind.cluster.put(bind.pod)  # a late event from before the bind
    assert bind.counted == (State.BOUND, "n1")
    bind.cluster.put(parse_pod(api.get("Pod", "web")))
    assert bind.counted == ("n1",)
    bind.cluster.delete(PODS, bind.pod.key)
    assert bind.counted == ()


@pytest.mark.parametrize(("loss", "counted"), [(lose_reply, (State.BOUND, "n1")), (lose_request, ())])
async def test_an_unknown_outcome_lasts_until_the_pod_is_read(proxy, bind, loss, counted):
    with proxy.inject(loss, when=is_bind), proxy.inject(status(500), when=is_read):
        assert (await bind.write(), bind.counted) == ("unknown", (State.UNKNOWN, "n1"))
    assert not bind.reservation.overdue(bind.reservation.since + 30)  # the write may yet land
    assert bind.reservation.overdue(bind.reservation.since + 36)
    await resolve(bind.context, bind.reservation, final=True)
    assert bind.counted == counted


@pytest.mark.parametrize(("code", "soon"), [(500, True), (504, False)])
async def test_an_error_ends_the_doubt_soon_unless_it_is_a_timeout(proxy, bind, code, soon):
    proxy.inject(status(code), when=is_bind)
    await bind.write()
    assert bind.reservation.overdue(bind.reservation.since + 6) == soon


async def test_a_write_that_found_no_server_frees_the_place_at_once(api, plane):
    async with connect(Access(plane.kubeconfig(server=f"https://127.0.0.1:{free_port()}"))) as client:
        bind = Bind(api, client)
        assert (await bind.write(), bind.counted) == ("failed", ())


async def test_refusing_a_retry_says_nothing_of_the_first_write(proxy, bind):
    proxy.inject(status(429), when=is_bind)
    assert (await bind.write(in_doubt=True), bind.counted) == ("unknown", (State.UNKNOWN, "n1"))


@pytest.mark.parametrize(("node", "outcome"), [("n1", "bound"), ("n2", "failed")])
async def test_a_pod_that_someone_else_bound_counts_where_it_is(api, bind, node, outcome):
    binding = {"metadata": {"name": "web"}, "target": {"name": node}}
    api.request("POST", "/api/v1/namespaces/default/pods/web/binding", binding)
    assert (await bind.write(), bind.counted) == (outcome, (State.BOUND, node))


async def test_a_deleted_or_recreated_pod_is_not_bound(api, bind):
    api.delete("Pod", "web")
    assert (await bind.write(), bind.counted) == ("failed", ())
    api.create(pod("web"))
    assert (await bind.write(), bind.counted, api.node_of("web")) == ("failed", (), None)


async def test_a_gated_pod_is_not_bound(api, client):
    bind = Bind(api, client, gates=["example.com/wait"])
    assert (await bind.write(), bind.counted) == ("failed", ())


async def test_a_cancelled_write_may_have_landed(proxy, bind):
    fault = proxy.inject(hold, when=is_bind)
    writing = asyncio.create_task(bind.write())
    await eventually(lambda: fault.hits)
    assert bind.counted == (State.BINDING, "n1")
    writing.cancel()
    await asyncio.wait([writing])
    assert bind.counted == (State.UNKNOWN, "n1")
