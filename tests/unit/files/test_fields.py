import pytest

from extender.files.fields import stray_fields
from extender.simulate.workloads.shapes import RawWorkload
from tests.lab.objects import deployment, term

POD = ("spec", "template", "spec")
CONTAINER = (*POD, "containers", 0)
TERM = (*POD, "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution", 0)


@pytest.mark.parametrize(
    ("place", "name", "advice"),
    [
        (POD, "nodeselector", "did you mean nodeSelector?"),
        (POD, "node_selector", "did you mean nodeSelector?"),
        (POD, "toleration", "did you mean tolerations?"),
        (POD, "topologySpreadConstraint", "did you mean topologySpreadConstraints?"),
        (POD, "podAntiAffinity", "it belongs in affinity"),
        (CONTAINER, "affinity", "it belongs in the pod's spec"),
        (CONTAINER, "nodeSelecter", "did you mean nodeSelector, in the pod's spec?"),
        (CONTAINER, "requests", "it belongs in resources"),
        (CONTAINER, "resource", "did you mean resources?"),
        ((*CONTAINER, "resources"), "request", "did you mean requests?"),
        (("spec",), "tolerations", "it belongs in the pod's spec"),
        (("spec", "template"), "affinity", "it belongs in the pod's spec"),
        (("spec",), "replica", "did you mean replicas?"),
        (("spec",), "updateStrategy", "it belongs in the spec of a DaemonSet or StatefulSet"),
        (
            TERM[:-2],
            "requiredDuringSchedulingRequiredDuringExecution",
            "did you mean required",
        ),
        (TERM, "weight", "the fields here are topologyKey, labelSelector"),
        ((*TERM, "labelSelector"), "app", "the fields here are matchLabels, matchExpressions"),
    ],
)
def test_a_stray_field_is_named_with_its_place(place, name, advice):
    inner = document = deployment("web", 1, cpu=1, apart=[term({"app": "web"})])
    assert stray_fields(document, RawWorkload, "Deployment") == []
    for step in place:
        inner = inner[step]
    inner[name] = {}
    [warning] = stray_fields(document, RawWorkload, "Deployment")
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)[1:]
    assert warning.startswith(f"{path}: '{name}' is ignored; {advice}")
