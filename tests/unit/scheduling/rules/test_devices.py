"""The reasons, the bounds and what is unchecked. tests/e2e compares the verdicts with stock's."""

import subprocess
import sys

import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from extender.model.kinds import CLAIM_TEMPLATES, DEVICE_CLAIMS, DEVICE_CLASSES, SLICES
from extender.scheduling.choice import NodeChooser
from extender.scheduling.devices import selector
from extender.scheduling.devices.expression import fields_read
from extender.scheduling.placement import why_unchecked
from extender.scheduling.preemption.plan import plan_preemption
from extender.scheduling.wake_index import WaitingPods
from extender.simulate.scheduler import Simulation
from extender.util.steps import result_of
from tests.lab.devices import (
    ATTRIBUTES,
    CAPACITY,
    DRIVER,
    VERSION,
    asking,
    claim_template,
    device,
    device_claim,
    device_class,
    from_template,
    gpus,
    holding,
    resource_slice,
    using,
)
from tests.lab.objects import manifest, node, pod, taint, toleration
from tests.lab.random_devices import SELECTORS
from tests.lab.records import cluster_of, put, record

A100S, L4S = (
    resource_slice("a", gpus(2, model="A100", bus=0)),
    resource_slice("b", gpus(1, model="L4", bus=1)),
)
POD = pod("p", **using("mine"))


def cluster(*objects, version="", unread=()):
    nodes = [node(name) for name in "ab"]
    for each in nodes:
        each["status"]["nodeInfo"] = {"kubeletVersion": version}
    return cluster_of(*nodes, device_class(), *objects, unread=unread)


def verdict(*objects, asked=POD, **fields):
    return judge(record(asked), cluster(*objects, **fields), Settings())


def said(found, name="a"):
    return "; ".join(
        f"{each.message} {' '.join(p.name for p in each.pods)}".strip() for each in found.rejected[name]
    )


PARTS = [device("whole", draws={"cores": "2"}), device("half", {"part": True}, draws={"cores": "1"})]
NIC = device("nic", capacity={"speed": "8Gi"}, allowMultipleAllocations=True)
BUSES = [device(f"gpu-{index}", {"bus": index}) for index in range(2)]
REASONS = {
    "its claim default/mine needs 2 devices of class gpu, and those that would do are in use "
    "(1 of 2 free) old": [
        device_claim("mine", asking(count=2)),
        *holding(("old", "a"), "gpu-1"),
    ],
    f"no device matches the selector `{ATTRIBUTES}.model == 'a100'` of its claim default/mine; "
    "the cluster has model A100, L4 (it has model A100)": [
        device_claim("mine", asking(f"{ATTRIBUTES}.model == 'a100'"))
    ],
    "needs 3 devices of class gpu, and the node has too few that would do (it has 2)": [
        device_claim("mine", asking(count=3))
    ],
    "no device of class nic, which its claim default/mine needs": [
        device_claim("mine", asking(of="nic")),
        device_class("nic", "device.driver == 'nic'"),
    ],
    f"the constraint matchAttribute {DRIVER}/bus of its claim default/mine cannot be met "
    "(its free devices have bus 0, 1)": [
        device_claim("mine", asking(count=2), constraints=[{"matchAttribute": f"{DRIVER}/bus"}]),
        resource_slice("a", BUSES),
    ],
    "the constraint distinctAttribute": [
        device_claim("mine", asking(count=2), constraints=[{"distinctAttribute": f"{DRIVER}/bus"}])
    ],
    "too few free devices for all its requests together": [device_claim("mine", asking(count=2), asking())],
    "does not tolerate the device taint hot:NoSchedule": [
        device_claim("mine"),
        resource_slice("a", [device("gpu", taints=[taint("hot")])]),
    ],
    "other parts of the same hardware are in use (0 of 2 free) old": [
        device_claim("mine"),
        resource_slice("a", PARTS, card={"cores": "2"}),
        *holding(("old", "a"), "whole"),
    ],
    "with 5Gi speed to spare (0 of 1 free) old": [
        device_claim("mine", asking(capacity={"speed": "5Gi"})),
        resource_slice("a", [NIC]),
        *holding(("old", "a"), "nic", shareID="x", consumedCapacity={"speed": "4Gi"}),
    ],
    "the request r0/a1 of its claim default/mine needs 4": [
        device_claim("mine", [asking(count=3), asking(count=4)])
    ],
    "its claim default/mine already has devices, for b old": holding(("old", "b"), "gpu-0", claim="mine"),
    "the DeviceClass absent does not exist": [device_claim("mine", [asking(), asking(of="absent")])],
    "the ResourceClaim default/mine does not exist": [],
    "more than the 32 devices": [device_claim("mine", asking(count=33))],
    f"the selector `{ATTRIBUTES}.modle == 'L4'` fails on a device: Key not found": [
        device_claim("mine", asking(f"{ATTRIBUTES}.modle == 'L4'"))
    ],
    "it would fit, but the scheduler stops at the error on b": [
        device_claim("mine", asking(f"{ATTRIBUTES}.bus == 0")),
        resource_slice("b", gpus(1)),
    ],
}


@pytest.mark.parametrize("reason", REASONS)
def test_reasons(reason):
    found = verdict(A100S, L4S, *REASONS[reason])
    assert (reason in said(found), found.unchecked) == (True, []), said(found)


@pytest.mark.parametrize("text", SELECTORS)
def test_selectors_of_every_sort_are_judged(text):
    attributes = {"model": "big", "bus": 1, "firmware": {"version": "1.9.0"}}
    made = resource_slice("a", [device("gpu", attributes, {"memory": "16Gi"})])
    found = verdict(made, device_claim("mine", asking(text)))
    assert (found.unchecked, any("fails" in each.message for each in found.reasons)) == ([], False)


@pytest.mark.parametrize(("version", "fits"), [("v1.34.3", ["a"]), ("v1.35.0", [])])
def test_an_incomplete_pool_is_skipped_from_1_35(version, fits):
    assert (
        list(verdict(device_claim("mine"), resource_slice("a", gpus(1), of=2), version=version).scores)
        == fits
    )


@pytest.mark.parametrize(("tolerations", "fits"), [(None, ["b"]), ([toleration("hot")], ["a", "b"])])
def test_a_taint_rule(tolerations, fits):
    rule = manifest(
        VERSION, "DeviceTaintRule", "hot", spec={"deviceSelector": {"pool": "a"}, "taint": taint("hot")}
    )
    assert (
        sorted(verdict(A100S, L4S, rule, device_claim("mine", asking(tolerations=tolerations))).scores)
        == fits
    )


def test_an_extended_resource_comes_from_the_newest_class_where_the_node_has_none():
    classes = [
        device_class(name, f"{ATTRIBUTES}.model == '{name.upper()}'", extendedResourceName="x.io/gpu")
        for name in ("a100", "l4")
    ]
    classes[1]["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    asked = pod("p", containers=[{"resources": {"requests": {"x.io/gpu": 1}}}])
    found = verdict(A100S, L4S, *classes, node("c", resources={"x.io/gpu": "1"}), asked=asked)
    assert (sorted(found.scores), found.unchecked) == (["b", "c"], [])


@pytest.mark.parametrize(("version", "chosen"), [("v1.34.3", "a"), ("v1.35.0", "b")])
def test_from_1_35_the_first_alternative_is_preferred(version, chosen):
    view = cluster(
        A100S, L4S, device_claim("mine", [asking(f"{ATTRIBUTES}.model == 'L4'"), asking()]), version=version
    )
    assert result_of(NodeChooser(view, Settings()).choose(record(POD))).node == chosen


def test_a_placement_takes_its_devices_and_a_pod_that_leaves_frees_its_own():
    view = cluster(A100S, claim_template(), *holding(("old", "a"), "gpu-0"))
    what_if, pods = (
        Simulation(view, Settings(), now=0),
        [record(pod(name, **from_template())) for name in "xyz"],
    )
    assert [what_if.place(each).node for each in pods[:2]] == ["a", None]
    what_if.remove(view.pods["default/old"])
    assert [what_if.place(each).node for each in pods[1:]] == ["a", None]
    what_if.remove(pods[0])
    assert what_if.place(pods[2]).node == "a"


def test_a_shared_claim_is_allocated_once_and_lasts_until_its_last_pod_leaves():
    far = resource_slice(None, gpus(1), pool="fabric", allNodes=True)
    what_if = Simulation(cluster(far, device_claim("mine"), claim_template()), Settings(), now=0)
    sharers, rival = (
        [record(pod(name, **using("mine"))) for name in "xy"],
        record(pod("z", **from_template())),
    )
    assert {what_if.place(each).node for each in sharers} == {"a", "b"}
    for each in sharers:
        assert what_if.place(rival).node is None
        what_if.remove(each)
    assert what_if.place(rival).node


def test_evicting_frees_no_device():
    view = cluster(L4S, device_claim("mine"), *holding(("old", "b"), "gpu-0"))
    attempt = Simulation(view, Settings(), now=0).place(record(pod("p", priority=9, **using("mine"))))
    assert (attempt.node, attempt.evicted) == (None, ())


def test_remembered_verdicts_and_waiting_pods_follow_claims_and_slices():
    view, asked = cluster(L4S, device_claim("mine"), *holding(("old", "b"), "gpu-0")), record(POD)
    chooser, waiting = NodeChooser(view, Settings()), WaitingPods(view, Settings())
    for change, chosen in ((device_claim("old"), "b"), (resource_slice("b", []), None), (A100S, "a")):
        result_of(chooser.choose(asked))
        waiting.add(asked)
        put(view, change)
        assert (asked.uid in waiting, result_of(chooser.choose(asked)).node) == (False, chosen)


def test_a_node_is_refused_while_its_new_pods_allocation_has_yet_to_show():
    scheduled = {"conditions": [{"type": "PodScheduled", "status": "True"}]}
    new = pod("new", node="b", status=scheduled, **using("theirs"))
    assert "not known yet" in said(verdict(L4S, device_claim("mine"), device_claim("theirs"), new), "b")


NESTED = "[1,2,3,4,5,6,7,8]"
DOUBLING = (
    "".join(f"cel.bind(v{n + 1}, v{n} + v{n} + v{n} + v{n}, " for n in range(14)) + "v14 != ''" + ")" * 14
)
UNCHECKED = {
    "undeclared reference to 'isURL'": asking("isURL(device.driver)"),
    "no matching overload": asking(f"{CAPACITY}.memory >= quantity('1Gi')"),
    "we cannot compile a selector": asking("device.driver =="),
    "too long to evaluate": asking(f"{NESTED}.all(a, {NESTED}.all(b, {NESTED}.all(c, a + b + c > 0)))"),
    "could take too long to evaluate": asking(f"cel.bind(v0, 'x', {DOUBLING})"),
    "a selector could take too long": asking(r"device.driver.matches('\\pL{300}')"),
    "selector could take": asking("device.driver.matches('(a' + '{1000}){1000}')"),
    "selectors are too long": asking(*(f"device.driver != '{'x' * 999}{index}'" for index in range(30))),
}


@pytest.mark.parametrize("why", UNCHECKED)
def test_a_selector_that_we_cannot_judge(why):
    view = cluster(A100S, device_claim("mine", UNCHECKED[why]))
    found = judge(record(POD), view, Settings())
    assert (sorted(found.scores), found.unchecked) == (["a", "b"], ["resourceClaims"])
    assert why in why_unchecked(record(POD), view)


def test_a_search_that_would_take_too_long_leaves_the_pod_unchecked_and_evicts_nobody():
    buses = [device(f"gpu-{index}", {"bus": index % 15}) for index in range(60)]
    pigeons = device_claim("mine", *[asking()] * 16, constraints=[{"distinctAttribute": f"{DRIVER}/bus"}])
    view = cluster(resource_slice("a", buses), pigeons, pod("low", node="a", cpu=4))
    asked = record(pod("p", cpu=1, priority=9, **using("mine")))
    assert result_of(plan_preemption(asked, view, Settings(), 0, ["a"])).best is None
    assert why_unchecked(asked, view) == "they would take too long to work out"


@pytest.mark.parametrize(
    "kind", [SLICES, DEVICE_CLAIMS, DEVICE_CLASSES, CLAIM_TEMPLATES], ids=lambda kind: kind.name
)
def test_a_kind_that_we_cannot_read_refuses_no_node_that_may_do(kind):
    known = [
        each
        for each in (A100S, claim_template("one", asking(of="big")), device_class("big"))
        if each["kind"] != kind.name
    ]
    found = verdict(*known, asked=pod("p", **from_template()), unread=[kind])
    assert ("a" in found.scores, found.unchecked) == (True, ["resourceClaims"])


def test_without_the_extra_only_selectors_are_unchecked(monkeypatch):
    monkeypatch.setitem(sys.modules, "extender.scheduling.devices.cel", None)
    monkeypatch.setattr("extender.scheduling.devices.needs.selector_for", selector.selector_for.__wrapped__)
    assert verdict(A100S, device_claim("mine")).unchecked == []
    view = cluster(A100S, device_claim("mine", asking("true")))
    assert "pip install 'kube-extender[devices]'" in why_unchecked(record(POD), view)


def test_the_library_is_loaded_only_for_a_selector():
    check = "import sys, extender.cli.explain, extender.cli.serve; sys.exit('cel_expr_python' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("text", "names", "only_those"),
    [
        (f"device.driver == 'x' && {ATTRIBUTES}.?a.orValue(1) == {CAPACITY}['b']", "ab", True),
        (f"cel.bind(gpu, {ATTRIBUTES}, 'a' in gpu && gpu.b == 'gpu')", "ba", True),
        (f"{ATTRIBUTES}.size() == 2", "", False),
        (f"{ATTRIBUTES}['a' + 'b'] == 1", "", False),
        (f"'x' + 'a' in {ATTRIBUTES}", "", False),
        (f"cel.bind(own, {ATTRIBUTES}, own.exists(name, own[name] == own.a))", "a", False),
    ],
)
def test_devices_share_an_evaluation_only_if_we_know_all_that_it_reads(text, names, only_those):
    fields, is_all = fields_read(text)
    assert ("".join(each.name[-1] for each in fields), is_all) == (names, only_those)
