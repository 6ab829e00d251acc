"""Whether a bound pod's Events and conditions say what happened to it. Each check yields what is wrong."""

from collections import defaultdict

from tests.lab.story_checks import name, node_of
from tests.lab.waiting import wait_for


def events_by_uid(api, reason):
    """The messages, once for each time that they were said."""
    messages = defaultdict(list)
    for event in api.list("Event", fieldSelector=f"reason={reason}"):
        times = (event.get("series") or event).get("count") or 1
        messages[event["involvedObject"].get("uid")] += [event["message"]] * times
    return messages


def without_event(api):
    """The UIDs of the pods that have no Scheduled Event yet, though they were bound."""
    said = events_by_uid(api, "Scheduled")
    return {pod["metadata"]["uid"] for pod in _bound(api)} - said.keys()


def misreported(api, may_lack_event=()):
    """`may_lack_event` are the UIDs of pods whose binder died, or never heard that it had succeeded."""
    said = events_by_uid(api, "Scheduled")
    for pod in _bound(api):
        uid, expected = pod["metadata"]["uid"], f"Successfully assigned default/{name(pod)} to {node_of(pod)}"
        if said[uid] != [expected] and (said[uid] or uid not in may_lack_event):
            yield f"{name(pod)} is on {node_of(pod)}, and its Scheduled Events are {said[uid]}"
        if (condition := _scheduled(pod))["status"] != "True":
            yield f"{name(pod)} is on {node_of(pod)}, and has {condition}"


def wait_until_reported(api, may_lack_event=()):
    def reported():
        assert not (wrong := list(misreported(api, may_lack_event))), f"{len(wrong)} faults: {wrong[:5]}"
        return True

    assert any(pod["metadata"]["uid"] not in may_lack_event for pod in _bound(api)), "no pod is left to judge"
    wait_for(reported, "every binding to be reported")


def _scheduled(pod):
    return next(
        (each for each in pod["status"].get("conditions", ()) if each["type"] == "PodScheduled"), None
    )


def _bound(api):
    """A pod that was created on its node has no such condition."""
    return [pod for pod in api.list("Pod") if node_of(pod) and _scheduled(pod)]
