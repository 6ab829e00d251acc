"""Pods that must each have a node to themselves. With more of them than nodes, any slip shows."""

from tests.lab.objects import HOSTNAME, pod, term
from tests.lab.waiting import wait_for


def loner(name, app="web", *, topology=HOSTNAME, **spec):
    return pod(name, {"app": app}, apart=[term({"app": app}, topology)], **spec)


def loners(count, app="web", *, start=0):
    return [loner(f"{app}-{number}", app) for number in range(start, start + count)]


def assert_one_on_each(api, nodes, app="web"):
    """Waits until every node is taken and the scheduler has turned down the pods that are left over."""

    def settled():
        pods = api.list("Pod", labelSelector=f"app={app}")
        taken = sorted(each["spec"]["nodeName"] for each in pods if "nodeName" in each["spec"])
        assert len(taken) >= len(nodes), taken
        for each in pods:
            reasons = [condition.get("reason") for condition in each["status"].get("conditions", [])]
            assert "nodeName" in each["spec"] or "Unschedulable" in reasons, each["status"]
        return taken

    assert wait_for(settled, f"{app} to take every node", timeout=90) == sorted(nodes)
