import os
import subprocess

import pytest

from tests.lab.binaries import binary, run
from tests.lab.scheduler_config import KUBE_EXTENDER


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{KUBE_EXTENDER.parent}{os.pathsep}{os.environ['PATH']}")
    (path := tmp_path / "config").write_text("contexts: [{name: staging}, {name: production}]")
    monkeypatch.setenv("KUBECONFIG", str(path))


CASES = [
    (["s"], ["simulate", "snapshot", "shadow", "serve", "scheduler-config"]),
    (["simulate", "dr"], ["drain"]),
    (["doctor", "--sch"], ["--scheduler-config"]),
    (["audit", "--config", "absent.yaml", "-o", ""], ["text", "json", "junit"]),
    (["audit", "--context", "st"], ["staging"]),
]


@pytest.mark.parametrize(("words", "offered"), CASES)
def test_in_bash(words, offered):
    script = """
source <(kube-extender completion bash)
COMP_WORDS=(kube-extender "$@") COMP_CWORD=$#
_kube_extender_completion kube-extender
echo "${COMPREPLY[@]}"
"""
    assert run("bash", "-c", script, "bash", *words).split() == offered


@pytest.mark.parametrize(("words", "offered"), [*CASES, (["audit", "--snapshot", ""], [])])
def test_as_a_kubectl_plugin(words, offered):
    command = [binary("kubectl"), "__complete", "extender", *words]
    *lines, directive = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert [line.partition("\t")[0] for line in lines] == offered
    assert directive == (":4" if offered else ":0")  # without, and with, file names
