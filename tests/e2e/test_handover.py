"""The chart's two replicas under their liveness probes: one that cannot work gives way to one that can."""

import pytest

from tests.lab import chart
from tests.lab.chart import NAME
from tests.lab.fault_proxy import FaultProxy, status
from tests.lab.local_pod import installed_pod
from tests.lab.objects import node, pod
from tests.lab.waiting import wait_for


@pytest.mark.parametrize("fault", ["dead", "stale"])
def test_scheduling_resumes_within_a_minute(lab, api, plane, fault):
    api.create(node("n1"))
    chart.install(plane.kubeconfig(), {"mode": "offload"})
    first, second = (installed_pod(lab, NAME, hostname=name) for name in ("first", "second"))
    with FaultProxy(plane) as proxy:
        leader = first.extender(proxy.url)
        first.scheduler("scheduler")
        wait_for(lambda: leader.metric("kube_extender_leader"))
        standby = second.extender()
        second.scheduler("scheduler")

        def under_the_kubelet(condition):
            first.keep_alive("scheduler")
            second.keep_alive("scheduler")
            return condition()

        if fault == "dead":
            leader.kill()
        else:
            proxy.inject(status(503))
            proxy.cut_watches()
        api.create(pod("web", schedulerName=NAME))
        wait_for(lambda: under_the_kubelet(lambda: api.node_of("web")), timeout=60)

    assert standby.metric("kube_extender_binds_total", outcome="bound") == 1
    assert (first.restarts > 0, second.restarts) == (True, 0)
