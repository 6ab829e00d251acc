"""Edits to a RuntimeClass reach its pending pods."""

from tests.lab.flavors import told
from tests.lab.objects import node, pod, runtime_class, taint, toleration
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for


def edit(api, name, **scheduling):
    api.patch("RuntimeClass", name, {"scheduling": scheduling})


def tolerations_of(api, name):
    found = api.get("Pod", name)["spec"]["tolerations"]
    return [each for each in found if not each["key"].startswith("node.kubernetes.io/")]


def test_pending_pods_are_freed_by_edits_to_their_class(lab, api):
    api.create_all(
        [
            node("tainted", {"runtime": "box"}, taints=[taint("box", effect="NoExecute")]),
            node("plain", {"runtime": "vm"}),
            runtime_class("box", nodeSelector={"runtime": "box"}),
            runtime_class("vm", nodeSelector={"runtime": "vm"}),
        ]
    )
    api.create(pod("boxed", runtimeClassName="box"))
    api.create_all(
        [pod("virtual", runtimeClassName="vm"), pod("later", runtimeClassName="vm", gates=["a.io/b"])]
    )
    edit(api, "vm", nodeSelector={"generation": "2"})
    lab.start()
    wait_for(lambda: "RuntimeClass vm" in api.why_pending("virtual") and api.why_pending("boxed"))

    edit(api, "vm", nodeSelector={"runtime": "metal"})
    [message] = wait_for(lambda: told(api, "virtual", "RuntimeClassConflict"))
    assert "runtime=metal" in message
    assert "keeps its own selector" in message
    assert wait_for(lambda: api.node_of("virtual")) == "plain"

    edit(api, "vm", nodeSelector={"runtime": "vm"})
    api.patch("Pod", "later", {"spec": {"schedulingGates": None}})
    wait_for(lambda: api.node_of("later") or "RuntimeClass vm" in (api.why_pending("later") or ""))
    edit(api, "vm", nodeSelector={"runtime": "vm", "generation": None})
    assert wait_for(lambda: api.node_of("later")) == "plain"

    for_a_while = toleration("box", effect="NoExecute", tolerationSeconds=600)
    edit(api, "box", tolerations=[for_a_while])
    assert wait_for(lambda: api.node_of("boxed")) == "tainted"
    assert tolerations_of(api, "boxed") == [for_a_while]


def test_only_what_is_missing_is_added_and_only_to_our_pending_pods(lab, api):
    def lasting(seconds):
        return toleration("box", effect="NoExecute", tolerationSeconds=seconds)

    own = {
        "bare": [],
        "wide": [toleration("box")],
        "longer": [lasting(900)],
        "shorter": [lasting(5)],
        "one-value": [toleration("box", "a", "NoExecute")],
    }
    api.create_all([node("n"), runtime_class("box")])
    api.create_all([pod(name, runtimeClassName="box", tolerations=its) for name, its in own.items()])
    api.create(pod("foreign", runtimeClassName="box", schedulerName="another"))
    api.create(pod("running", runtimeClassName="box", node="n"))
    edit(api, "box", tolerations=[lasting(60)])

    extender = lab.extender()

    expected = own | {
        "bare": [lasting(60)],
        "shorter": [lasting(60)],
        "one-value": [*own["one-value"], lasting(60)],
        "foreign": [],
        "running": [],
    }
    wait_for(lambda: {name: tolerations_of(api, name) for name in expected} == expected)

    # The same as a pod admitted from a stale copy of the class: it lacks what the class now has.
    shorten = [{"op": "replace", "path": "/spec/tolerations/2/tolerationSeconds", "value": 1}]
    for _ in range(2):  # whatever the first repair sets off comes before the second
        api.patch("Pod", "bare", shorten)
        wait_for(lambda: tolerations_of(api, "bare") == [lasting(60)])

    def writes():
        return extender.metric("kube_extender_controller_writes_total", controller="tolerations")

    wait_for(lambda: writes() >= 5)
    assert (writes(), {name: tolerations_of(api, name) for name in expected}) == (5, expected)


def test_bind_waits_until_the_pod_itself_carries_the_toleration(lab, api):
    api.create_all([node("tainted", taints=[taint("box")]), runtime_class("box")])
    boxed = api.create(pod("boxed", runtimeClassName="box"))
    edit(api, "box", tolerations=[toleration("box")])
    extender = lab.extender({"schedulerNames": ["another"]})  # so that nothing adds the toleration
    binding = {
        "PodName": "boxed",
        "PodNamespace": "default",
        "PodUID": boxed["metadata"]["uid"],
        "Node": "tainted",
    }

    assert extender.post("/filter", {"Pod": boxed, "NodeNames": ["tainted"]})["NodeNames"] == ["tainted"]
    assert "toleration of box:NoSchedule" in extender.post("/bind", binding)["Error"]
    assert api.node_of("boxed") is None

    api.patch("Pod", "boxed", [{"op": "add", "path": "/spec/tolerations/-", "value": toleration("box")}])
    wait_for(lambda: not extender.post("/bind", binding).get("Error"))
    assert api.node_of("boxed") == "tainted"


def test_with_live_off_pods_are_left_as_created(lab, api):
    api.create_all([node("tainted", taints=[taint("box")]), runtime_class("box")])
    api.create(pod("boxed", runtimeClassName="box"))
    edit(api, "box", tolerations=[toleration("box")])
    lab.start(config={"runtimeClasses": {"live": False}})
    wait_for_rest(lab)
    assert tolerations_of(api, "boxed") == []
