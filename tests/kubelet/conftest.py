"""Tests that need a kubelet. They are collected only with --kind or --throwaway-cluster."""

import secrets

import pytest

from tests.lab import chart, kind
from tests.lab.binaries import run
from tests.lab.chart import NAME
from tests.lab.objects import namespace
from tests.lab.real_cluster import RealCluster
from tests.lab.waiting import wait_for

PREVIOUS_RELEASE = "6bb2666"


@pytest.fixture(scope="session")
def previous_release(tmp_path_factory):
    """A checkout of it."""
    folder = tmp_path_factory.mktemp("previous-release")
    run("git", "archive", f"--output={folder / 'source.tar'}", PREVIOUS_RELEASE, cwd=chart.ROOT)
    run("tar", "-xf", "source.tar", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def cluster(request, tmp_path_factory):
    kubeconfig, on_node = map(request.config.getoption, ("throwaway_cluster", "on_node"))
    if kubeconfig and on_node:
        yield RealCluster(kubeconfig, on_node)
    elif request.config.getoption("kind"):
        images = {
            chart.image(each): each for each in (chart.ROOT, request.getfixturevalue("previous_release"))
        }
        with kind.kind_cluster(tmp_path_factory.mktemp("kind"), images) as kubeconfig:
            yield RealCluster(kubeconfig, kind.ON_NODE)
    else:
        raise pytest.UsageError("tests/kubelet needs --kind, or --throwaway-cluster with --on-node")


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def restricted_namespace(cluster, api):
    """For the release, which is gone again after the test."""
    api.create(namespace(NAME, {"pod-security.kubernetes.io/enforce": "restricted"}))
    yield
    cluster.helm("uninstall", "--ignore-not-found")
    api.delete("Namespace", NAME)
    wait_for(lambda: not api.find("Namespace", NAME), timeout=120)


@pytest.fixture
def shop(api):
    """The name of a new namespace for the test's workloads."""
    name = f"shop-{secrets.token_hex(3)}"
    api.create(namespace(name))
    wait_for(lambda: api.find("ServiceAccount", "default", name))
    yield name
    api.delete("Namespace", name)
    wait_for(lambda: not api.list("Pod", name), timeout=120)
