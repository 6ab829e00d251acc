"""Files as people save them."""

import json

import pytest
import yaml

from extender.cluster.store import Store
from extender.files import dumps
from extender.files.manifests import read_manifests
from extender.files.snapshot import load_snapshot
from extender.model.kinds import BUDGETS, KINDS, NODES, PODS
from extender.util.errors import BadInput
from tests.lab.objects import node, pod

NODE, POD = node("n1"), pod("web", {"note": "é"}, node="n1", priority=7)
LIST = {"apiVersion": "v1", "items": [NODE, POD], "kind": "List"}
AS_JSON, AS_YAML = json.dumps(LIST, indent=2, ensure_ascii=False), yaml.safe_dump(LIST, allow_unicode=True)


def typed(obj):
    bare = {key: value for key, value in obj.items() if key not in ("kind", "apiVersion")}
    return {"apiVersion": "v1", "items": [bare], "kind": f"{obj['kind']}List"}


@pytest.fixture
def load(tmp_path):
    def load(*contents):
        paths = [tmp_path / f"dump{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        cluster = Store()
        load_snapshot(paths, cluster)
        return cluster, {kind for kind in KINDS if kind.essential} - cluster.unread

    return load


SAVED = {
    "JSON": AS_JSON,
    "YAML": AS_YAML,
    "BOM and CRLF": AS_JSON.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": AS_YAML.replace("\n", "\r\n").encode("utf-16"),
    "typed JSON lists, appended": json.dumps(typed(NODE)) + json.dumps(typed(POD)),
    "typed YAML lists, appended": yaml.safe_dump(typed(NODE)) + yaml.safe_dump(typed(POD)),
    "empty documents": f"---\n# nothing\n---\n{yaml.safe_dump_all([NODE, None, {}, POD])}---\n",
    "JSON between dashes": f"{json.dumps(POD)}\n---\n{json.dumps(NODE)}",
    "JSON with a comment": AS_JSON.replace("{", "{  # a note", 1),
    "YAML in flow style": yaml.safe_dump(LIST, default_flow_style=True),
    "JSON lines": f"{json.dumps(NODE)}\nnull\n{{}}\n{json.dumps(POD)}\n",
    "a bare JSON array": json.dumps([NODE, POD]),
    "a bare YAML sequence": yaml.safe_dump([NODE, POD]),
    "lists in a JSON list": json.dumps({"kind": "List", "items": [typed(NODE), typed(POD)]}),
    "lists in a YAML list": yaml.safe_dump({"kind": "List", "items": [typed(NODE), typed(POD)]}),
    "a custom resource's namesake": json.dumps([NODE, POD, node("x") | {"apiVersion": "longhorn.io/v1"}]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_the_same(load, form):
    cluster, kinds = load(SAVED[form])
    web = cluster.pods["default/web"]
    assert (kinds, list(cluster.nodes)) == ({NODES, PODS, BUDGETS}, ["n1"])
    assert (web.labels, web.node, web.spec.priority) == ({"note": "é"}, "n1", 7)


def test_unquoted_scalars_keep_their_text_where_text_belongs(load):
    cluster, _ = load("""
        kind: Pod
        metadata:
          name: 007
          creationTimestamp: 1970-01-01T00:01:00Z
          labels: {a: 1.10, b: 0x1F, c: 1e3, d: yes, e: 2024-01-02, 5: True, f: }
        spec:
          <<: {priority: 1e+06, nodeName: overridden}
          nodeName: 10
          containers: [{resources: {requests: {cpu: 0.1}}}]
    """)
    read = cluster.pods["default/007"]
    assert read.labels == {
        "a": "1.10",
        "b": "0x1F",
        "c": "1e3",
        "d": "yes",
        "e": "2024-01-02",
        "5": "True",
        "f": "",
    }
    assert (read.created_at, read.spec.priority, read.node, read.requests["cpu"]) == (60, 10**6, "10", 100)


def test_they_do_in_a_json_manifest_too(tmp_path):
    (tmp_path / "n").write_text(
        '{"kind": "Namespace", "metadata": {"name": "n", "labels": {"a": 1.10, "b": true, "c": null}}}'
        + json.dumps(pod("web"))
    )
    [(_, namespace)] = read_manifests([tmp_path / "n"]).supporting
    assert namespace.labels.items() >= {"a": "1.10", "b": "true", "c": ""}.items()


def test_the_later_file_wins_and_an_empty_typed_list_counts_as_seen(load):
    cluster, kinds = load(
        json.dumps(NODE), json.dumps(node("n1", cpu=9)), '{"kind": "PodList", "items": null}'
    )
    assert (cluster.nodes["n1"].allocatable["cpu"], kinds) == (9000, {NODES, PODS, BUDGETS})


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40))
REFUSED = {
    "is empty. Take a full snapshot with `kube-extender snapshot FILE`": " \n",
    "is empty of nodes and pods": '{"kind": "List", "items": []}',
    "is a kubectl table": "NAMESPACE   NAME   READY   STATUS\nshop   web   1/1   Running\n",
    "found the text 'No resources found": "No resources found in default namespace.\n",
    "is cut short: the JSON": AS_JSON[:-40],
    "is cut short: the `kind: List`": AS_YAML[: AS_YAML.index("kind: List")],
    "is not valid utf-16, or is cut short": AS_YAML.encode("utf-16")[:-1],
    "is not UTF-8": AS_YAML.encode("latin-1"),
    "is not UTF-8 or UTF-16 text": bytes(100),
    "Node: metadata.labels[...]: expected `str": json.dumps(node("n", {"rev": 1.5})),
    "line 2: is not valid YAML": "kind: Pod\n  name: x: y\n",
    "line 1: has no `kind`": "metadata: {name: x}",
    "item 2: Pod: spec.priority: expected `int": AS_JSON.replace(": 7", ': "high"'),
    "the kind 'pod' should be written Pod": AS_YAML.replace("kind: Pod", "kind: pod"),
    "found a tab": "kind: Pod\nmetadata:\n\tname: x\n",
    "invalid Unicode character": json.dumps(node("n\ud800")),
    "a key must be text": "kind: Pod\nmetadata: {{ .Values.metadata }}",
    "nests deeper than the limit of 200": "a: " + "[" * 300 + "]" * 300,
    "nests deeper than the limit": "[" * 100_000,
    "aliases expand past the limit": LAUGHS,
    "has no anchor before it": "a: &loop [*loop]",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_named_with_the_cause(load, cause):
    with pytest.raises(BadInput, match="dump0: ") as caught:
        load(REFUSED[cause])
    assert cause in str(caught.value)


def test_a_file_that_is_missing_or_too_large(load, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="absent: No such file"):
        load_snapshot([tmp_path / "absent"], Store())
    monkeypatch.setattr(dumps, "MAX_SNAPSHOT_BYTES", 100)
    with pytest.raises(BadInput, match="dump0: is larger than the limit"):
        load(AS_JSON)
