"""Pods that a force-deleted namespace left behind."""

import json

from tests.lab.api import path_of
from tests.lab.command_line import run
from tests.lab.objects import expression, namespace, node, pod, selector, term
from tests.lab.oracle import Oracle
from tests.lab.waiting import wait_for

WEB, PROD, NODES = {"app": "web"}, {"env": "prod"}, ["a", "b", "c"]
IN_PROD = term(WEB, namespaceSelector=selector(PROD))
SCOPES = {
    "label": {"namespaceSelector": selector(PROD)},
    "name-label": {"namespaceSelector": selector({"kubernetes.io/metadata.name": "doomed"})},
    "absence": {"namespaceSelector": selector(None, expression("env", "DoesNotExist"))},
    "everywhere": {"namespaceSelector": {}},
    "listed": {"namespaces": ["doomed"]},
}


def force_delete(api, name):
    api.delete("Namespace", name)
    api.request("PUT", path_of("Namespace", name, subresource="finalize"), {"metadata": {"name": name}})
    wait_for(lambda: not api.find("Namespace", name))


def passing(extender, stored):
    return extender.post("/filter", {"Pod": stored, "NodeNames": NODES})["NodeNames"]


def test_they_count_as_in_stock_in_both_directions_and_after_a_restart(lab, api, tmp_path):
    api.create_all([*map(node, NODES), namespace("doomed", PROD)])
    api.create(pod("left", WEB, namespace="doomed", node="a"))
    api.create(pod("by-label", node="b", apart=[IN_PROD]))
    api.create(pod("by-absence", node="c", apart=[term(WEB, **SCOPES["absence"])]))
    probes = [api.create(pod("waiting", WEB, namespace="doomed"))]
    for name, scope in SCOPES.items():
        probes += [
            api.create(pod(f"{side}-{name}", **{side: [term(WEB, **scope)]})) for side in ("near", "apart")
        ]
    witness = lab.extender({"schedulerNames": ["another"]})
    force_delete(api, "doomed")
    with Oracle(lab) as oracle:
        expected = [oracle.offered("waiting"), *map(oracle.feasible, probes[1:])]
    assert expected[:3] == [["a", "b"], [], NODES]

    for extender in (witness, lab.extender({"schedulerNames": ["another"]})):
        wait_for(lambda extender=extender: [passing(extender, each) for each in probes] == expected)
    dump = tmp_path / "dump.json"
    objects = [each for kind in ("Node", "Namespace", "Pod") for each in api.list(kind)]
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    for source in (["--kubeconfig", lab.plane.kubeconfig()], ["--snapshot", dump]):
        assert "3 of 3 nodes" in run("explain", "apart-label", *source).output
