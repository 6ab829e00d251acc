"""The API client is tested against the real API server, behind a proxy for what that cannot be made to do."""

import pytest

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
