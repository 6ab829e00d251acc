import pytest

from extender.config import parse_settings
from extender.controllers.context import Context
from extender.server.app import verbs_app
from extender.server.service import VerbService
from tests.lab.records import cluster_of


class Verbs:
    """Calls the verbs as the scheduler does, on a cluster in memory."""

    def __init__(self, client, service):
        self.client = client
        self.service = service
        self.cluster = service.store

    async def post(self, verb, body):
        return await (await self.client.post(f"/{verb}", json=body)).json()

    async def filter(self, pod, names=None):
        names = list(self.cluster.nodes) if names is None else names
        return await self.post("filter", {"Pod": pod, "Nodes": None, "NodeNames": names})

    async def passing(self, pod, names=None):
        return (await self.filter(pod, names))["NodeNames"]

    async def bind(self, pod, node):
        """The error, which is empty on success."""
        metadata = pod["metadata"]
        key = f"{metadata['namespace']}/{metadata['name']}"
        names = {"PodName": metadata["name"], "PodNamespace": metadata["namespace"]}
        return (await self.post("bind", {**names, "PodUID": metadata.get("uid", key), "Node": node}))["Error"]

    async def preempt(self, pod, **offers):
        """Victims are given and returned by name; a pod built without a UID has its key for one."""
        proposals = {
            node: {"Pods": [{"UID": f"default/{name}"} for name in names], "NumPDBViolations": 0}
            for node, names in offers.items()
        }
        reply = await self.post("preempt", {"Pod": pod, "NodeNameToMetaVictims": proposals})
        self.violations = {node: v["NumPDBViolations"] for node, v in reply["NodeNameToMetaVictims"].items()}
        return {
            node: [victim["UID"].removeprefix("default/") for victim in victims["Pods"]]
            for node, victims in reply["NodeNameToMetaVictims"].items()
        }


@pytest.fixture
def serve(aiohttp_client):
    async def start(*objects, unread=(), **settings):
        service = VerbService(
            Context.of_snapshot(cluster_of(*objects, unread=unread), parse_settings(settings))
        )
        return Verbs(await aiohttp_client(verbs_app(service)), service)

    return start
