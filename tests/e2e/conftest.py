"""One control plane per test worker and Kubernetes release, wiped after each test."""

import contextlib
import functools
import shutil

import pytest

from tests.lab.binaries import DEFAULT_VERSION
from tests.lab.burst_rig import BurstRig
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.wipe import wipe

PROCESSES = pytest.StashKey()


@pytest.fixture
def kubernetes_version():
    """Override with `@pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])`."""
    return DEFAULT_VERSION


@pytest.fixture(scope="session")
def control_plane_for(tmp_path_factory):
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(version):
            directory = tmp_path_factory.mktemp(f"kubernetes-{version}-")
            stack.callback(shutil.rmtree, directory / "etcd", ignore_errors=True)
            return stack.enter_context(ControlPlane(directory, version))

        yield start


@pytest.fixture
def plane(control_plane_for, kubernetes_version):
    plane = control_plane_for(kubernetes_version)
    yield plane
    if not plane.apiserver.running:
        plane.apiserver.start()
    plane.apiserver.wait_ready()
    wipe(plane)


@pytest.fixture(params=["offload", "full"])
def mode(request):
    """Those in which we stand in for a plugin."""
    return request.param


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def lab(plane, tmp_path, request):
    with Lab(plane, tmp_path / "lab") as lab:
        request.node.stash[PROCESSES] = lab.processes
        yield lab


@pytest.fixture
def bursts(lab):
    with BurstRig(lab) as rig:
        yield rig


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        report.sections += [(str(each.log_path), each.tail()) for each in item.stash.get(PROCESSES, [])]
    return report
