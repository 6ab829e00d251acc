"""Two schedulers under leader election, each with its own extender."""

import re
import socket

from tests.lab import scheduler_config
from tests.lab.fault_proxy import FaultProxy, status
from tests.lab.loners import assert_one_on_each, loner, loners
from tests.lab.objects import node, pod, runtime_class, taint, toleration
from tests.lab.process import free_port
from tests.lab.rest import give_a_turn
from tests.lab.waiting import wait_for

NODES = [f"n{number}" for number in range(6)]
# Long enough for a leader on a busy machine to keep it.
LEASE = {"leaseDuration": "8s", "renewDeadline": "7s", "retryPeriod": "500ms"}


def writes_the_lease(call):
    return call.method != "GET" and "/leases" in call.path


def start_pair(lab, proxy):
    """Both schedulers share this host's name, so the extender is given its scheduler's full identity.

    That shows in the scheduler's first bid for the lease. Its bids fail until the returned fault is lifted.
    """
    barred = proxy.inject(status(503), when=writes_the_lease)
    address = f"127.0.0.1:{free_port()}"
    configuration = scheduler_config.ours("offload", f"http://{address}")
    election = {**configuration["leaderElection"], **LEASE}
    scheduler = lab.scheduler(
        configuration, kubeconfig=proxy.kubeconfig(), leaderElection=election, wait=False
    )
    bid = wait_for(lambda: barred.hits, timeout=90)[0].body
    identity = re.search(re.escape(socket.gethostname()).encode() + rb"_[0-9a-f-]{36}", bid)[0].decode()
    flags = ["--leader-lease", "kube-system/kube-scheduler", "--leader-identity", identity]
    return scheduler, lab.extender(flags=flags, address=address, wait=False), barred


def writes(extender):
    return extender.metric("kube_extender_controller_writes_total")


def leads(extender):
    return extender.metric("kube_extender_leader") == 1


def assert_a_controller_acts(api, name):
    """No scheduler would give a pending pod the toleration that its RuntimeClass has gained."""
    api.create(node(name, {"pool": name}, taints=[taint("sandbox")]))
    api.create(runtime_class(name, nodeSelector={"pool": name}))
    api.create(pod(name, runtimeClassName=name))
    api.patch("RuntimeClass", name, {"scheduling": {"tolerations": [toleration("sandbox")]}})
    assert wait_for(lambda: api.node_of(name), timeout=60) == name


def test_only_the_leader_writes_and_failover_breaks_no_rule(lab, api, plane):
    api.create_all(map(node, NODES))
    with FaultProxy(plane) as first_proxy, FaultProxy(plane) as second_proxy:
        first_scheduler, first, first_barred = start_pair(lab, first_proxy)
        _, second, second_barred = start_pair(lab, second_proxy)
        first.wait_ready()
        second.wait_ready()
        first_barred.lift()
        wait_for(lambda: leads(first))
        second_barred.lift()

        assert_a_controller_acts(api, "before")
        wait_for(lambda: writes(first))
        assert (leads(second), writes(second)) == (False, 0)

        api.create(loner("blocker", "db", node="n0"))
        api.create(loner("pending", "db", nodeSelector={"kubernetes.io/hostname": "n0"}))
        wait_for(lambda: api.why_pending("pending"))
        api.create_all(loners(2))
        wait_for(lambda: len(api.placements(labelSelector="app=web")) == 2)
        api.create_all(loners(2, start=2))
        first_scheduler.kill()  # its extender lives on, and must notice by itself
        api.create_all(loners(4, start=4))
        wait_for(lambda: not leads(first))
        wait_for(lambda: leads(second))
        written = writes(first)

        assert_one_on_each(api, NODES)
        api.delete("Pod", "blocker")
        assert wait_for(lambda: api.node_of("pending")) == "n0"
        assert_a_controller_acts(api, "after")
        wait_for(lambda: writes(second))
        give_a_turn(api)
        assert (writes(first), leads(first)) == (written, False)
