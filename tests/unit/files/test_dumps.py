"""Dumps as people have them: folders, archives, and lists with logs between them."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml

from extender.cluster.store import Store
from extender.files import archives
from extender.files.snapshot import load_snapshot
from extender.model.kinds import BUDGETS
from extender.util.errors import BadInput
from tests.lab.objects import disruption_budget, node, pod

NODE, POD, BUDGET = node("n1"), pod("web", node="n1"), disruption_budget("web", {}, minAvailable=1)
DECOY = json.dumps(pod("logged"))


def bare(obj):
    return {key: value for key, value in obj.items() if key not in ("kind", "apiVersion")}


def typed(obj):
    return {"apiVersion": obj["apiVersion"], "kind": f"{obj['kind']}List", "items": [bare(obj)]}


WHOLE = json.dumps({"kind": "List", "items": [NODE, POD, BUDGET]})
LAYOUTS = {
    "one file": {"cluster.json": WHOLE, "__MACOSX/._cluster.json": b"\0\5\26\7", "notes.txt": "kind: of odd"},
    "no suffix": {"dump": WHOLE, "screenshot.png": b"\x89PNG"},
    "support bundle": {
        "b/cluster-resources/nodes.json": json.dumps([bare(NODE)]),
        "b/cluster-resources/pods/default.json": json.dumps(typed(POD)),
        "b/cluster-resources/pods/empty.json": "null",
        "b/cluster-resources/pods/logs/default/web/main.log": DECOY,
        "b/cluster-resources/pods-errors.json": '["forbidden"]',
        "b/cluster-resources/pod-disruption-budgets/default.json": json.dumps({"items": [bare(BUDGET)]}),
        "b/cluster-resources/custom-resources/nodes.longhorn.io/nodes.json": json.dumps(
            [node("x") | {"apiVersion": "longhorn.io/v1"}]
        ),
        "b/cluster-resources/resources.json": '[{"groupVersion": "v1", "resources": [{"kind": "Pod"}]}]',
        "b/cluster-info/cluster_version.json": '{"string": "v1.34.3"}',
    },
    "must-gather": {
        "m/cluster-scoped-resources/core/nodes/n1.yaml": "---\n" + yaml.safe_dump(NODE),
        "m/namespaces/default/core/pods.yaml": yaml.safe_dump(typed(POD)),
        "m/namespaces/default/pods/web/web.yaml": yaml.safe_dump(POD),
        "m/namespaces/default/pods/web/main/main/logs/current.log": DECOY,
        "m/namespaces/default/policy/poddisruptionbudgets/web.yaml.gz": gzip.compress(
            yaml.safe_dump(BUDGET).encode()
        ),
        "m/audit_logs/audit.log.gz": gzip.compress(DECOY.encode()),
        "m/timestamp": "2026-01-01",
    },
}


def pack(folder, form, files):
    files = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    path = folder / f"dump{form}"
    if not form:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    elif form == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w" if form == ".tar" else "w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return path


def loaded(path):
    cluster = Store()
    warnings = load_snapshot([path], cluster).warnings
    return [*cluster.nodes, *cluster.pods, *cluster.table(BUDGETS), *warnings]


ALL_THREE = ["n1", "default/web", "default/web"]


@pytest.mark.parametrize("form", ["", ".zip", ".tar", ".tar.gz", ".TGZ"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_wrapping(tmp_path, layout, form):
    path = pack(tmp_path, form, LAYOUTS[layout])
    assert loaded(path) == ALL_THREE
    assert list(tmp_path.iterdir()) == [path], "something was unpacked"


def with_logs(dump):
    logs = f"==== START logs for container main of pod default/web ====\n{DECOY}\n\0\0\0\0 }}\n"
    logs += "no newline==== END logs for container main of pod default/web ====\n"
    return f"{dump(typed(NODE))}\n{dump(typed(POD))}\n{logs}{dump(typed(BUDGET))}\n{logs}"


@pytest.mark.parametrize("dump", [json.dumps, lambda obj: "---\n" + yaml.safe_dump(obj)])
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "  \n").encode(),
    ],
)
def test_logs_between_the_lists_are_skipped(tmp_path, dump, saved):
    (path := tmp_path / "dump.txt.gz").write_bytes(
        gzip.compress(saved(with_logs(dump) + "Cluster info dumped to standard output\n"))
    )
    assert loaded(path) == ALL_THREE


def test_a_file_that_may_hold_objects_is_not_skipped_in_silence(tmp_path):
    *objects, warning = loaded(pack(tmp_path, "", {"a.json": WHOLE, "b.json": WHOLE[:-9]}))
    assert (objects, "b.json: is cut short" in warning) == (ALL_THREE, True)
    with pytest.raises(BadInput, match=r"dump\.zip: x/pods\.json: is cut short"):
        loaded(pack(tmp_path, ".zip", {"a.json": WHOLE, "x/pods.json": WHOLE[:-9]}))


@pytest.mark.parametrize("form", [".zip", ".tar.gz"])
def test_an_archive_that_is_cut_short_anywhere_is_refused(tmp_path, form):
    path = pack(tmp_path, form, LAYOUTS["must-gather"])
    content = path.read_bytes()
    for size in range(0, len(content), 7):
        path.write_bytes(content[:size])
        with pytest.raises(BadInput, match=r"dump\..*cut short"):
            loaded(path)


@pytest.mark.parametrize(
    ("name", "words"), [("a.gz", "not what its name says"), ("a.zip", "not what its name says")]
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, words):
    (path := tmp_path / name).write_text(WHOLE)
    with pytest.raises(BadInput, match=words):
        loaded(path)


def test_expansion_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 0)
    padded = WHOLE.encode() + b" " * 2**24
    (single := tmp_path / "cluster.json.gz").write_bytes(gzip.compress(padded))
    nested = pack(tmp_path, ".tar", {"more.json.gz": single.read_bytes()})
    for path in (
        single,
        nested,
        pack(tmp_path, ".zip", {"a.log": padded}),
        pack(tmp_path, ".tgz", {"a.log": padded}),
    ):
        with pytest.raises(BadInput, match="expands past the limit"):
            loaded(path)
