"""Faults around the real scheduler in offload mode: no rule is broken, and every pod that fits lands.

The tests share their processes, so each also shows that the one before left nothing behind.
"""

from dataclasses import dataclass

import pytest

from tests.lab import scheduler_config
from tests.lab.binaries import DEFAULT_VERSION
from tests.lab.fault_proxy import (
    FaultProxy,
    expired_in_stream,
    hold,
    is_bind,
    is_watch,
    lose_reply,
    lose_request,
    status,
)
from tests.lab.lab import Lab
from tests.lab.loners import assert_one_on_each, loner, loners
from tests.lab.objects import ZONE, node
from tests.lab.process import Process
from tests.lab.waiting import wait_for

NODES = [f"n{number}" for number in range(6)]


@dataclass
class Rig:
    lab: Lab
    extender: Process
    to_api: FaultProxy
    to_extender: FaultProxy

    def count(self, name, **labels):
        return self.extender.metric(f"kube_extender_{name}", **labels)

    def assert_settles(self, nodes=NODES, apps=("web",)):
        for app in apps:
            assert_one_on_each(self.lab.api, nodes, app)
        wait_for(lambda: self.extender.ready() and self.count("reservations") == 0)

    def assert_turns_stale(self):
        wait_for(lambda: self.extender.status("/readyz") == 503)
        assert self.extender.status("/healthz") == 200
        asked = {"Pod": loner("probe"), "NodeNames": NODES, "NodeNameToMetaVictims": {}}
        asked |= {"PodName": "probe", "PodNamespace": "default", "PodUID": "u", "Node": "n0"}
        for verb in ("filter", "prioritize", "preempt", "bind"):
            assert "stale" in self.extender.post(f"/{verb}", asked)["Error"]


@pytest.fixture(scope="module")
def shared_rig(control_plane_for, tmp_path_factory):
    plane = control_plane_for(DEFAULT_VERSION)
    with FaultProxy(plane) as to_api, Lab(plane, tmp_path_factory.mktemp("faults")) as lab:
        extender = lab.extender(kubeconfig=to_api.kubeconfig(), wait=False)
        with FaultProxy(plane, extender.url) as to_extender:
            lab.scheduler(scheduler_config.ours("offload", to_extender.url), podMaxBackoffSeconds=1)
            yield Rig(lab, extender, to_api, to_extender)


@pytest.fixture
def rig(shared_rig, api):
    def cached(kind):
        return shared_rig.count("cache_objects", kind=kind)

    shared_rig.extender.wait_ready()
    wait_for(lambda: cached("Pod") == cached("Node") == 0)
    api.create_all(node(name, zone=f"zone-{name}") for name in NODES)
    wait_for(lambda: cached("Node") == len(NODES))
    yield shared_rig
    print(shared_rig.extender.tail())
    for path in ("/api/v1/namespaces/default/pods", "/api/v1/nodes"):  # a running watch may miss a wipe
        api.request("DELETE", path)


def test_kill_9_in_a_burst(rig, api):
    apps = [f"app-{number}" for number in range(8)]
    bound = rig.count("binds_total", outcome="bound")
    api.create_all(loners(3, apps[0]))
    wait_for(lambda: rig.count("binds_total", outcome="bound") == bound + 3)

    # Hiding their outcome makes sure that some binds are under way, and known only to the dying process.
    with rig.to_api.silence(), rig.to_api.inject(lose_reply, when=is_bind) as fault:
        api.create_all([*loners(4, apps[0], start=3), *(p for app in apps[1:] for p in loners(7, app))])
        wait_for(lambda: len(fault.hits) >= 5)
        rig.extender.kill()
    rig.extender.start()

    rig.assert_settles(apps=apps)


def test_a_silent_watch(rig, api):
    with rig.to_api.silence():
        api.create_all(loners(2))  # until the cache is stale, reservations keep these apart
        rig.assert_turns_stale()
        taken = api.placements().values()
        api.create(loner("unseen", node=next(name for name in NODES if name not in taken)))
        api.create_all(loners(5, start=2))
        wait_for(lambda: "stale" in api.why_pending("web-6"))
        assert api.node_of("web-6") is None

    rig.assert_settles()


@pytest.mark.parametrize("expired", [status(410), expired_in_stream], ids=["status", "inside-200"])
def test_an_expired_watch(rig, api, expired):
    api.create(loner("leaves", node="n0"))
    wait_for(lambda: rig.count("cache_objects", kind="Pod") == 1)
    relists = rig.count("relists_total", kind="Pod")

    with rig.to_api.inject(expired, when=is_watch):
        rig.to_api.cut_watches()
        api.delete("Pod", "leaves")
        api.create(loner("arrives", node="n1"))
        wait_for(lambda: rig.count("relists_total", kind="Pod") >= relists + 3)
        api.create_all(loners(7))

    rig.assert_settles()


def test_429(rig, api):
    with rig.to_api.inject(status(429, retry_after=1)):
        rig.to_api.cut_watches()
        api.create(loner("unseen", node="n0"))
        rig.assert_turns_stale()
        api.create_all(loners(7))
        throttled = rig.to_api.inject(status(429, retry_after=1), when=is_bind, times=4)

    rig.assert_settles()
    assert len(throttled.hits) == 4


@pytest.mark.parametrize("loss", [lose_reply, lose_request])
def test_a_bind_whose_outcome_is_unknown(rig, api, loss):
    unknown = rig.count("binds_total", outcome="unknown")

    def reads_a_pod(call):
        return call.method == "GET" and "/pods/" in call.path

    # With neither a watch nor a read to tell, the reservation alone keeps the next pods off the node.
    with (
        rig.to_api.silence(),
        rig.to_api.inject(lose_request, when=reads_a_pod),
        rig.to_api.inject(loss, when=is_bind, times=3),
    ):
        api.create_all(loners(8))
        wait_for(lambda: rig.count("binds_total", outcome="unknown") >= unknown + 3)
        wait_for(lambda: rig.count("reservations") == len(NODES) or not rig.extender.ready())

    rig.assert_settles()


def test_a_node_deleted_between_filter_and_bind(rig, api):
    with rig.to_extender.inject(hold, when=is_bind) as fault:
        api.create(loner("web"))
        chosen = wait_for(lambda: fault.hits)[0].json["Node"]
        api.delete("Node", chosen)
        wait_for(lambda: rig.count("cache_objects", kind="Node") == len(NODES) - 1)

    assert wait_for(lambda: api.node_of("web")) != chosen


def test_a_node_relabelled_between_filter_and_bind(rig, api):
    api.create(loner("first", topology=ZONE, node="n0"))
    wait_for(lambda: rig.count("cache_objects", kind="Pod") == 1)

    with rig.to_extender.inject(hold, when=is_bind) as fault:
        api.create(loner("second", topology=ZONE))
        chosen = wait_for(lambda: fault.hits)[0].json["Node"]
        api.patch("Node", chosen, {"metadata": {"labels": {ZONE: "zone-n0"}}})
        api.create(node("marker", unschedulable=True))  # follows the relabelling in the watch
        wait_for(lambda: rig.count("cache_objects", kind="Node") == len(NODES) + 1)

    assert wait_for(lambda: api.node_of("second")) not in ("n0", chosen)


@pytest.mark.parametrize("held_at", ["to_extender", "to_api"])
def test_a_pod_recreated_between_filter_and_bind(rig, api, held_at):
    with getattr(rig, held_at).inject(hold, when=is_bind, times=1) as fault:
        api.create(loner("web", nodeSelector={ZONE: "zone-n0"}))
        wait_for(lambda: fault.hits)
        api.delete("Pod", "web")
        api.create(loner("web", nodeSelector={ZONE: "zone-n1"}))
    assert wait_for(lambda: api.node_of("web")) == "n1"

    api.create_all(loners(6))
    rig.assert_settles()


def test_sigterm_finishes_the_binds_in_flight(rig, api):
    with rig.to_api.inject(hold, when=is_bind) as fault:
        api.create(loner("web"))
        wait_for(lambda: fault.hits)
        rig.extender.send_sigterm()
        wait_for(lambda: rig.extender.status("/healthz") is None)
        api.create(loner("late"))
        wait_for(lambda: api.why_pending("late"))
        assert rig.extender.running

    assert rig.extender.wait() == 0
    assert api.node_of("web")
    rig.extender.start(wait=False)


def test_an_api_server_restart(rig, api, plane):
    api.create_all(loners(3))
    wait_for(lambda: len(api.placements()) == 3)
    with rig.to_api.inject(hold, when=is_bind) as fault:
        api.create_all(loners(2, start=3))
        wait_for(lambda: fault.hits)
        plane.apiserver.kill()
    plane.apiserver.start()
    api.create_all(loners(3, start=5))

    rig.assert_settles()
    assert rig.count("watch_errors_total", kind="Pod") > 0
