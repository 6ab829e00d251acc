"""`snapshot`, here as a copy of a dump, and the files that earlier releases wrote."""

import gzip
import json
from pathlib import Path

import pytest

from tests.lab.command_line import answer, run
from tests.lab.objects import IMAGE, deployment, manifest, node, pod, running, term

SECRET = "hunter2"
APART = deployment("web", 2, apart=[term({"app": "web"})], unavailable=0)
NODES = node("n1"), node("n2")
STORED = Path(__file__).with_name("snapshot-v1.json")


def leaky():
    probe = {"exec": {"command": [SECRET]}, "httpGet": {"httpHeaders": [{"name": "Key", "value": SECRET}]}}
    container = {"name": "main", "image": IMAGE, "command": [SECRET], "args": [SECRET]}
    container |= {"env": [{"name": "KEY", "value": SECRET}], "livenessProbe": probe}
    disk = {"name": "d", "csi": {"driver": "d", "volumeAttributes": {"key": SECRET}}}
    made = deployment("web", 2, containers=[container], initContainers=[container], volumes=[disk])
    made["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": SECRET}
    made["spec"]["template"]["metadata"]["annotations"] = {"token": SECRET}
    return made


@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_nothing_secret_is_kept_and_a_template_that_lost_something_counts_as_changed(
    snapshot, tmp_path, name
):
    crashed = pod(
        "crashed", node="n1", status={"containerStatuses": [{"state": {"waiting": {"message": SECRET}}}]}
    )
    others = [manifest("v1", kind, "keys", data={"key": SECRET}) for kind in ("Secret", "ConfigMap")]
    dump, file = snapshot(*NODES, leaky(), *running(leaky(), "n1", "n2"), crashed, *others), tmp_path / name
    assert run("snapshot", file, *dump).stdout.startswith("Wrote 2 nodes, 3 pods and ")
    assert SECRET.encode() not in (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes())
    for source, unchanged in ((dump, True), (("--snapshot", file), False)):
        found = answer("simulate", "apply", *source, manifests=[leaky()])
        assert found["workloads"][0]["unchanged"] == unchanged


def test_standard_output_carries_only_the_file(snapshot):
    result = run("snapshot", "-", *snapshot(*NODES))
    assert [each["kind"] for each in json.loads(result.stdout)["items"]] == ["Node", "Node", "Snapshot"]


def test_an_earlier_file_stays_if_the_new_one_cannot_be_finished(snapshot, tmp_path):
    (file := tmp_path / "out.json").write_text("earlier")
    assert run("snapshot", file, *snapshot(*NODES, pod("p", priority="high"))).exit_code == 2
    assert (file.read_text(), sorted(each.name for each in tmp_path.iterdir())) == (
        "earlier",
        ["cluster.json", "out.json"],
    )
    result = run("snapshot", tmp_path / "absent" / "out.json", *snapshot(*NODES))
    assert (result.exit_code, "No such file" in result.stderr) == (2, True)


def test_a_kubectl_dump_without_budgets_has_none_and_a_cluster_info_dump_cannot_tell(snapshot, tmp_path):
    pods = running(deployment("web", 1), "n1")
    result = run("simulate", "drain", "n1", *snapshot(*NODES, *pods))
    assert (result.exit_code, result.stderr) == (0, "")
    lists = [("Node", NODES), ("Pod", pods), *[("Pod", []), ("DaemonSet", [])] * 3]
    text = "".join(json.dumps({"kind": f"{kind}List", "items": items}) for kind, items in lists)
    (dump := tmp_path / "dump").write_text(text)
    run("snapshot", copy := tmp_path / "copy.json", "--snapshot", dump)
    for source in (dump, copy):
        found = answer("simulate", "drain", "n1", "--snapshot", source)
        assert (found["exit"], "poddisruptionbudgets" in found["unknown"][0]) == (3, True)


def test_version_1_opens_whole():
    """It was taken from a real API server. Never write it again."""
    result = run("simulate", "drain", "n1", "--snapshot", STORED, "-o", "json")
    found = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (1, "")
    assert [each["budgets"] for each in found["blocked"]] == [["default/web"]]
    assert [each["job"] for each in found["failedJobs"]] == ["default/train"]
    assert answer("explain", "--snapshot", STORED, manifests=[APART])["workloads"][0]["unchanged"]


def test_a_later_version_is_refused(tmp_path):
    (path := tmp_path / "later.json").write_text(STORED.read_text().replace('"version":1', '"version":2'))
    result = run("audit", "--snapshot", path)
    assert (result.exit_code, "snapshot of version 2" in result.stderr) == (2, True)
