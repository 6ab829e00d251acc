import pytest

from extender.kube.patches import narrowing_patch
from extender.scheduling.flavors.narrowing import NotNarrowing, narrowing_problem
from tests.lab.objects import expression, node_affinity, pod, toleration
from tests.lab.records import record

A, B = expression("a", "Exists"), expression("b", "Exists")


def spec(**fields):
    return record(pod("p", **{"gates": ["g"], **fields})).spec


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({}, {"gates": ["g", "h"]}, "gate h cannot be added"),
        ({"tolerations": [toleration("t")]}, {}, "toleration of t"),
        ({"nodeSelector": {"a": "x"}}, {"nodeSelector": {"a": "y"}}, "a=x cannot be changed"),
        ({"gates": []}, {"gates": [], "nodeSelector": {"a": "x"}}, "no scheduling gate"),
        ({"affinity": node_affinity([A])}, {"affinity": node_affinity([A], [B])}, "keep its 1 term"),
        ({"affinity": node_affinity([A])}, {"affinity": node_affinity([B, A])}, "appended"),
        ({"affinity": node_affinity([])}, {"affinity": node_affinity([A])}, "must stay empty"),
    ],
)
def test_a_widening_is_named_and_gets_no_patch(before, after, words):
    assert words in narrowing_problem(spec(**before), spec(**after))
    with pytest.raises(NotNarrowing, match=words):
        narrowing_patch(record(pod("p", **{"gates": ["g"], **before})), spec(**after))


def test_a_patch_is_guarded_and_names_only_what_changes():
    manifest = pod("p", gates=["g"], nodeSelector={"a": "x"}, tolerations=[toleration("t")])
    manifest["metadata"]["resourceVersion"] = "7"
    after = spec(gates=[], nodeSelector={"a": "x", "b": "y"}, tolerations=[toleration("t")])
    assert narrowing_patch(record(manifest), after, {"note": "n"}) == {
        "metadata": {"resourceVersion": "7", "annotations": {"note": "n"}},
        "spec": {"nodeSelector": {"b": "y"}, "schedulingGates": None},
    }
