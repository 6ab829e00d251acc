"""Showing that something does not happen: wait until whoever could do it has had a turn, and then look."""

from extender.model.pod import NOMINATION
from tests.lab.objects import pod
from tests.lab.waiting import wait_for

MARKER = "turn-marker"
QUIET_TURNS = 3
"""The extender can look at a pod twice before it writes anything."""
WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")
BUDGET = "PodDisruptionBudget"


def give_a_turn(api, *, with_extender=True, **spec):
    """Sends a pod that fits nowhere through the scheduler's queue, and then through the extender's.

    It has the lowest priority, so each has by then dealt with all that was due before it. The extender shows
    that it got there by removing a nomination that it did not make, which is its one write.
    """
    api.create(pod(MARKER, nodeSelector={"example.com/nowhere": "yes"}, **spec))
    wait_for(lambda: api.why_pending(MARKER), "the scheduler to take its turn", timeout=60)
    if with_extender:
        api.patch("Pod", MARKER, {"metadata": {"annotations": {NOMINATION: "/stale"}}})
        wait_for(
            lambda: NOMINATION not in api.get("Pod", MARKER)["metadata"].get("annotations", {}),
            "the extender to take its turn",
            timeout=60,
        )
    api.delete("Pod", MARKER)


def wait_for_rest(lab):
    """Until nobody has anything left to do. Returns how many turns were given."""
    tries = 0

    def at_rest():
        nonlocal tries
        before = _versions_if_idle(lab)
        tries += 1
        return _stays_idle(lab, before)

    wait_for(at_rest, "the cluster to come to rest", timeout=60)
    return tries * QUIET_TURNS


def is_at_rest(lab, meanwhile=lambda: None):
    """One try, for use in `wait_for`. `meanwhile` is called once all are idle, and must change nothing."""
    before = _versions_if_idle(lab)
    meanwhile()
    return _stays_idle(lab, before)


def _stays_idle(lab, before):
    for _ in range(QUIET_TURNS):
        give_a_turn(lab.api, with_extender=bool(lab.running("extender")))
    assert not (changed := before.items() ^ _versions_if_idle(lab).items()), f"still changing: {changed}"
    return True


def _versions_if_idle(lab):
    for scheduler in lab.running("scheduler"):
        queued = scheduler.metrics_by("scheduler_pending_pods", "queue")
        assert queued["active"] == queued["backoff"] == 0, f"the scheduler's queues hold {queued}"
    # A controller writes its status after it has acted, so the pods are read last.
    kinds = (*WORKLOADS, BUDGET) if lab.running("controller-manager") else ()
    owners = [each for kind in kinds for each in lab.api.list(kind)]
    pods = lab.api.list("Pod")
    selectors = [each["spec"]["selector"] for each in owners if each["kind"] == BUDGET]
    for owner in owners:
        if owner["kind"] == BUDGET and selectors.count(owner["spec"]["selector"]) > 1:
            continue  # for a pod with two budgets, the controller updates either
        for field, count in _status_when_caught_up(owner, pods).items():
            assert owner["status"].get(field, 0) == count, f"{_name(owner)} has yet to show {field} {count}"
    return {_name(each): each["metadata"]["resourceVersion"] for each in (*owners, *pods)}


def _status_when_caught_up(owner, pods):
    """What the status of a workload or a budget says once its controller has seen these pods."""
    wanted = owner["spec"]["selector"]["matchLabels"].items()
    own = [each for each in pods if wanted <= each["metadata"].get("labels", {}).items()]
    live = list(filter(is_live, own))
    ready = {each["metadata"]["name"] for each in live if has_condition(each, "Ready")}
    seen = {"observedGeneration": owner["metadata"]["generation"]}
    if owner["kind"] == "Job":
        assert "startTime" in owner["status"], f"{_name(owner)} has not started"
        _assert_job_has_acted(owner, own, live)
        return {"active": len(live)}
    if owner["kind"] == "DaemonSet":
        return seen | {"numberReady": len(ready)}
    if {"SyncFailed", "ReplicaSetCreateError"} & {c.get("reason") for c in _conditions(owner)}:
        return {}
    if owner["kind"] == BUDGET:
        evicted = owner["status"].get("disruptedPods", {}).keys()
        assert evicted <= {each["metadata"]["name"] for each in live}, f"{_name(owner)} lists {evicted}"
        return seen | {"currentHealthy": len(ready - evicted)}
    if owner["kind"] == "ReplicaSet" and not has_condition(owner, "ReplicaFailure"):
        assert len(live) == owner["spec"]["replicas"], f"{_name(owner)} has {len(live)} pods"
    replicas = own if owner["kind"] == "StatefulSet" else live
    return seen | {"replicas": len(replicas), "readyReplicas": len(ready)}


def _assert_job_has_acted(job, own, live):
    waits = len(own) - len(live) if job["spec"]["podReplacementPolicy"] == "Failed" else 0
    wanted = 0 if has_condition(job, "Complete", "FailureTarget") else job["spec"]["parallelism"] - waits
    assert len(live) == wanted, f"{_name(job)} has {len(live)} pods"
    ended = [each for each in own if each["status"]["phase"] in ("Succeeded", "Failed")]
    assert not any(each["metadata"].get("finalizers") for each in ended), f"{_name(job)} has pods to count"


def is_live(stored):
    ended = stored["status"]["phase"] in ("Succeeded", "Failed")
    return not (ended or "deletionTimestamp" in stored["metadata"])


def has_condition(stored, *types):
    return any(each["type"] in types and each["status"] == "True" for each in _conditions(stored))


def _conditions(stored):
    return stored["status"].get("conditions", ())


def _name(obj):
    return f"{obj['kind']} {obj['metadata']['namespace']}/{obj['metadata']['name']}"
