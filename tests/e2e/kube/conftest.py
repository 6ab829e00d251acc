"""The API client is tested against the real API server, behind a proxy for what that cannot be made to do."""

import asyncio

import pytest

from extender.kube.client import connect
from extender.kube.kubeconfig import Access
from tests.lab.fault_proxy import FaultProxy


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane) as proxy:
        yield proxy


@pytest.fixture
async def client(proxy):
    async with connect(Access(proxy.kubeconfig())) as client:
        yield client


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
