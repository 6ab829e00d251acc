"""Installed away from the checkout, into an environment of its own, the command serves."""

import json
import shutil
import sys
import venv

import pytest

from tests.lab.binaries import run
from tests.lab.chart import ROOT
from tests.lab.objects import node, pod, term
from tests.lab.process import Process, free_port


@pytest.fixture
def environment(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    yield tmp_path / "venv"
    shutil.rmtree(tmp_path / "venv")


def install(environment, *arguments):
    """With uv: pip spends half a minute on the dependencies."""
    run(sys.executable, "-m", "uv", "pip", "install", "--python", environment, *arguments)


def image_sources(destination):
    """Only what the Dockerfile copies from the checkout."""
    instructions = (line.split() for line in (ROOT / "Dockerfile").read_text().splitlines())
    for words in instructions:
        if words[:1] == ["COPY"] and not words[1].startswith("--from"):
            for name in words[1:-1]:
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, destination / name)
    return destination


def assert_filters(environment, directory):
    cluster = [node("n1"), node("n2"), pod("web-1", {"app": "web"}, node="n1", uid="1")]
    snapshot = directory / "cluster.json"
    snapshot.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": cluster}))
    address = f"127.0.0.1:{free_port()}"
    command = [environment / "bin" / "kube-extender", "serve", "--snapshot", snapshot, "--listen", address]
    server = Process(command, directory / "extender.log", f"http://{address}")
    incoming = pod("web-2", {"app": "web"}, uid="2", apart=[term({"app": "web"})])
    try:
        reply = server.start().post("/filter", {"Pod": incoming, "NodeNames": ["n1", "n2"]})
    finally:
        server.kill()
    assert reply["NodeNames"] == ["n2"]


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_from_a_wheel_with_the_locked_dependencies_as_the_image_has_it(environment, tmp_path):
    sources = image_sources(tmp_path / "sources")
    run(sys.executable, "-m", "build", "--wheel", "--installer=uv", "--outdir", tmp_path, sources)
    (wheel,) = tmp_path.glob("*.whl")

    install(environment, "--require-hashes", "--requirement", sources / "requirements" / "runtime.txt")
    install(environment, "--no-deps", wheel)
    shutil.rmtree(sources)

    assert_filters(environment, tmp_path)


def test_from_a_git_url_with_the_declared_dependencies(environment, tmp_path):
    # A repository of its own, so that uncommitted work is tested and a source archive passes too.
    repository = tmp_path / "repository"
    git = [
        "git",
        f"--git-dir={repository}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test",
    ]
    run("git", "init", "--bare", repository)
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot")

    install(environment, f"git+{repository.as_uri()}")

    assert_filters(environment, tmp_path)
    assert "serve" in run(environment / "bin" / "kubectl-extender", "--help")
