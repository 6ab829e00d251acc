"""An admission webhook that never answers, and fails open."""

import asyncio
import base64
import contextlib
import time

from tests.lab.api import ApiError
from tests.lab.fault_proxy import FaultProxy
from tests.lab.objects import manifest
from tests.lab.waiting import wait_for


async def _never_answer(_proxy, _call, _fault):
    await asyncio.Future()  # cancelled when the API server hangs up


@contextlib.contextmanager
def slow_webhook(plane, seconds, resource="pods/binding", operation="CREATE"):
    """Each such write waits this long. Yields a function that returns the calls so far."""
    with FaultProxy(plane) as server:
        server.inject(_never_answer)
        common = {
            "clientConfig": {"url": server.url, "caBundle": base64.b64encode(plane.ca.read_bytes()).decode()},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }

        def hook(name, resource, operation, **fields):
            rule = {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": [operation],
                "resources": [resource],
            }
            return common | {"name": f"{name}.example.com", "rules": [rule], **fields}

        # The second refuses at once, and so shows when the API server has taken up the first.
        unreachable = {"url": f"{server.url}/canary", "caBundle": ""}
        hooks = [
            hook("slow", resource, operation, failurePolicy="Ignore", timeoutSeconds=seconds),
            hook("canary", "configmaps", "CREATE", clientConfig=unreachable, objectSelector=_CANARIES),
        ]
        name = f"slow-{time.monotonic_ns()}"
        plane.api.create(manifest("admissionregistration.k8s.io/v1", KIND, name, webhooks=hooks))
        try:
            wait_for(lambda: _refuses_canary(plane.api))
            yield lambda: list(server.calls)
        finally:
            plane.api.delete(KIND, name)
            wait_for(lambda: not _refuses_canary(plane.api))


KIND = "ValidatingWebhookConfiguration"
_CANARIES = {"matchLabels": {"canary": "yes"}}


def _refuses_canary(api):
    try:
        api.create(manifest("v1", "ConfigMap", "canary", labels=_CANARIES["matchLabels"]), dryRun="All")
    except ApiError:
        return True
    return False
