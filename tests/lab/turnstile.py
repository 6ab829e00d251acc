"""Stopping a scheduler's cycle while its queue fills, so that the order of the queue is known.

A suspended scheduler will not do for that: on waking it starts on the first pod before it has seen the last.
"""

import contextlib

from aiohttp import web

from tests.lab.fault_proxy import FaultProxy, until_lifted
from tests.lab.objects import pod, requesting
from tests.lab.waiting import wait_for

_RESOURCE = "example.com/turnstile"


async def _refuse_when_lifted(_proxy, _call, fault):
    await until_lifted(fault)
    return web.json_response({"NodeNames": []})


class Turnstile(FaultProxy):
    """An extender that is called for one pod only, and answers when the test is ready."""

    def __init__(self, plane):
        super().__init__(plane, "http://127.0.0.1")  # nothing is passed on

    @property
    def stanza(self):
        """To go first in the scheduler's `extenders`."""
        return {
            "urlPrefix": self.url,
            "filterVerb": "filter",
            "nodeCacheCapable": True,
            "httpTimeout": "300s",
            "managedResources": [{"name": _RESOURCE, "ignoredByScheduler": True}],
        }

    @contextlib.contextmanager
    def closed(self):
        api = self._plane.api
        with self.inject(_refuse_when_lifted) as fault:
            api.create(
                pod(
                    "turnstile", containers=requesting({_RESOURCE: "1"}), tolerations=[{"operator": "Exists"}]
                )
            )
            wait_for(lambda: fault.hits)
            api.delete("Pod", "turnstile")
            yield
