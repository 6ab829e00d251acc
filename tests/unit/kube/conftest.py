"""The API client is tested against the real API server, behind a proxy for what that cannot be made to do."""

import asyncio

import pytest
import yaml

from extender.kube.client import connect
from extender.kube.kubeconfig import Access
from tests.e2e.conftest import api, control_plane_for, kubernetes_version, plane  # noqa: F401
from tests.lab.fault_proxy import FaultProxy


@pytest.fixture
def proxy(plane):  # noqa: F811
    with FaultProxy(plane) as proxy:
        yield proxy


@pytest.fixture
async def client(proxy):
    async with connect(Access(proxy.kubeconfig())) as client:
        yield client


@pytest.fixture
def kubeconfig(tmp_path):
    def write(user, cluster=None):
        content = {
            "clusters": [
                {"name": "c", "cluster": {"server": "https://127.0.0.1:1"} if cluster is None else cluster}
            ],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(content))
        return tmp_path / "kubeconfig"

    return write


@pytest.fixture
async def run():
    tasks = []

    def start(runnable):
        tasks.append(asyncio.create_task(runnable.run()))
        return runnable

    yield start
    for task in tasks:
        assert task.cancel(), task.exception()
    await asyncio.gather(*tasks, return_exceptions=True)
