import orjson
import pytest
from msgspec.structs import asdict

from extender.kube.listing import read_record
from extender.model.kinds import FLAVORS, NODES, PODS
from extender.model.salvage import MAX_SPLITS, salvage
from extender.util.codec import Raw
from tests.lab.flavors import resource_flavor
from tests.lab.objects import expression, node, pod, taint, term
from tests.lab.records import record

WEB = {"app": "web"}


def sound():
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return pod("p", WEB, node="n1", cpu=1, priority=5, apart=[term(WEB)], status=status)


def summary(read):
    spec = read.spec
    return asdict(read) | {"spec": (spec.anti_affinity, spec.priority, spec.requests)}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p["spec"]["containers"][0]["resources"]["requests"].update(memory="lots"),
        lambda p: p["spec"].update(preemptionPolicy="Sometimes"),
        lambda p: p["status"].update(startTime="0000-01-01T00:00:00Z"),
        lambda p: p["metadata"].update(creationTimestamp="yesterday"),
        lambda p: p["spec"]["affinity"]["podAntiAffinity"].update(
            preferredDuringSchedulingIgnoredDuringExecution=[{"weight": 0, "podAffinityTerm": term(WEB)}]
        ),
        lambda p: p["spec"]["affinity"].update(
            pod("q", near=[term({}, expressions=[expression("a", "Near", "b")])])["spec"]["affinity"]
        ),
    ],
    ids=["quantity", "enum", "status", "metadata", "preferred term", "operator"],
)
def test_one_unreadable_field_of_a_pod_drops_no_other(spoil, caplog):
    spoilt = sound()
    spoil(spoilt)
    assert summary(read_record(PODS, Raw(orjson.dumps(spoilt)))) == summary(record(sound()))
    assert "cannot read Pod default/p" in caplog.text


def test_a_node_keeps_its_other_taints_and_resources():
    spoilt = node("n", taints=[taint("a", effect="Sometimes"), taint("b")], resources={"x.io/y": "lots"})
    assert read_record(NODES, spoilt) == record(node("n", taints=[taint("b")]))


def test_no_flavor_is_made_of_part_of_one():
    assert read_record(FLAVORS, resource_flavor("a", nodeTaints=[taint("t", effect="Sometimes")])) is None


def test_thousands_of_bad_fields_take_a_bounded_number_of_attempts():
    spoilt, attempts = sound(), []
    spoilt["spec"]["overhead"] = {f"x.io/r{index}": "lots" for index in range(5000)}
    read = salvage(lambda document: attempts.append(1) or PODS.parse(document), spoilt)
    assert summary(read) == summary(record(sound()))
    assert len(attempts) <= 2 * MAX_SPLITS + 2
