"""What the probes and a restarted scheduler get from a live extender. tests/kubelet has the handover."""

import urllib3

from tests.lab import scheduler_config
from tests.lab.fault_proxy import FaultProxy, is_watch, status
from tests.lab.objects import node, pod
from tests.lab.waiting import wait_for

FOLLOW = "--leader-lease=kube-system/kube-scheduler"
WATCH_ERRORS = "kube_extender_watch_errors_total"


def test_a_stale_leader_has_its_scheduler_restarted_and_keeps_it_from_the_lease(lab, api, plane):
    def holder(lease="kube-scheduler"):
        found = api.find("Lease", lease, "kube-system")
        return found and found["spec"].get("holderIdentity")

    api.create(node("n1"))
    with FaultProxy(plane) as proxy:
        extender = lab.extender(kubeconfig=proxy.kubeconfig(), flags=[FOLLOW], wait=False)
        scheduler = lab.scheduler(scheduler_config.ours("offload", extender.url), leader_elect=True)
        # Both again, now with the pipe between them.
        file, pipe = scheduler.command[1].removeprefix("--config="), lab.path("pipe")
        scheduler.command[1] = f"--config={pipe}"
        extender.command += ["--config-pipe", file, str(pipe)]
        extender.restart()
        wait_for(lambda: extender.metric("kube_extender_leader"))
        assert extender.status("/healthz?of=scheduler") == 200

        with proxy.inject(status(503)):
            proxy.cut_watches()
            wait_for(lambda: extender.status("/healthz?of=scheduler") == 503)
            assert extender.status("/healthz") == 200
            scheduler.terminate()
            scheduler.start(wait=False)
            api.create(pod("web"))
            # One that starts later, and has no pipe to wait at, gets as far as a Lease of its own.
            later = scheduler_config.stock(scheduler_name="later")
            lab.scheduler(later | {"leaderElection": {"resourceName": "later"}}, leader_elect=True)
            wait_for(lambda: holder("later"))
            failed = extender.metric(WATCH_ERRORS, kind="Pod")
            wait_for(lambda: extender.metric(WATCH_ERRORS, kind="Pod") > failed)
            assert scheduler.running
            assert not holder()

        wait_for(lambda: api.node_of("web"))
        assert extender.status("/healthz?of=scheduler") == 200


def test_it_is_not_ready_while_it_may_not_watch_the_lease(lab, plane):
    with FaultProxy(plane) as proxy:
        with proxy.inject(status(403), when=lambda call: is_watch(call) and "/leases" in call.path):
            extender = lab.extender(kubeconfig=proxy.kubeconfig(), flags=[FOLLOW], wait=False)
            wait_for(lambda: extender.status("/healthz") and extender.metric("kube_extender_cache_ready"))
            reply = urllib3.request("GET", f"{extender.url}/readyz", retries=False)
            assert (reply.status, b"lease needs get and watch" in reply.data) == (503, True)
        extender.wait_ready()
