"""A small synchronous Kubernetes client. Objects are plain dicts, addressed by kind and name."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import orjson
import urllib3

from tests.lab import objects
from tests.lab.waiting import wait_for

CONNECTIONS = 16

_RBAC = "apis/rbac.authorization.k8s.io/v1"
NAMESPACED = {
    "Deployment": "apis/apps/v1",
    "StatefulSet": "apis/apps/v1",
    "DaemonSet": "apis/apps/v1",
    "ReplicaSet": "apis/apps/v1",
    "ReplicationController": "api/v1",
    "ControllerRevision": "apis/apps/v1",
    "Job": "apis/batch/v1",
    "CronJob": "apis/batch/v1",
    "Pod": "api/v1",
    "PodDisruptionBudget": "apis/policy/v1",
    "PersistentVolumeClaim": "api/v1",
    "CSIStorageCapacity": "apis/storage.k8s.io/v1",
    "ResourceClaim": "apis/resource.k8s.io/v1",
    "ResourceClaimTemplate": "apis/resource.k8s.io/v1",
    "LimitRange": "api/v1",
    "ResourceQuota": "api/v1",
    "ConfigMap": "api/v1",
    "Secret": "api/v1",
    "Service": "api/v1",
    "ServiceAccount": "api/v1",
    "Lease": "apis/coordination.k8s.io/v1",
    "Role": _RBAC,
    "RoleBinding": _RBAC,
    "Event": "api/v1",
}
CUSTOM = {
    "ResourceFlavor": "apis/kueue.x-k8s.io/v1beta2",
    **dict.fromkeys(("NodePool", "NodeClaim"), "apis/karpenter.sh/v1"),
}
CLUSTER_SCOPED = {
    "Node": "api/v1",
    "Namespace": "api/v1",
    "PersistentVolume": "api/v1",
    "StorageClass": "apis/storage.k8s.io/v1",
    "CSINode": "apis/storage.k8s.io/v1",
    "CSIDriver": "apis/storage.k8s.io/v1",
    "VolumeAttachment": "apis/storage.k8s.io/v1",
    "DeviceClass": "apis/resource.k8s.io/v1",
    "ResourceSlice": "apis/resource.k8s.io/v1",
    "PriorityClass": "apis/scheduling.k8s.io/v1",
    "RuntimeClass": "apis/node.k8s.io/v1",
    "ClusterRole": _RBAC,
    "ClusterRoleBinding": _RBAC,
    "FlowSchema": "apis/flowcontrol.apiserver.k8s.io/v1",
    "MutatingWebhookConfiguration": "apis/admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration": "apis/admissionregistration.k8s.io/v1",
    "CustomResourceDefinition": "apis/apiextensions.k8s.io/v1",
    **CUSTOM,
}
_PATCH_TYPES = {"merge": "merge-patch", "strategic": "strategic-merge-patch", "json": "json-patch"}


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


def path_of(kind, name=None, namespace=None, subresource=None, api_version=None):
    root = NAMESPACED.get(kind) or CLUSTER_SCOPED[kind]
    if api_version and "/" in api_version:
        root = f"apis/{api_version}"
    scope = f"namespaces/{namespace}" if namespace and kind in NAMESPACED else None
    plural = {"s": f"{kind}es", "y": f"{kind[:-1]}ies"}.get(kind[-1], f"{kind}s").lower()
    return "/" + "/".join(filter(None, [root, scope, plural, name, subresource]))


class Api:
    """Extra keyword arguments become query parameters: `dryRun="All"`, `labelSelector="app=web"`."""

    def __init__(self, url, *, token=None, **tls):
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        # One more try covers a kept connection that a restarted server has closed.
        retries = urllib3.Retry(1, allowed_methods=None, respect_retry_after_header=False)
        self._http = urllib3.PoolManager(maxsize=CONNECTIONS, retries=retries, timeout=120, **tls)

    def request(self, method, path, body=None, *, content_type="application/json", **query):
        reply = self._http.request(
            method,
            f"{self.url}{path}?{urlencode(query)}",
            body=None if body is None else orjson.dumps(body),
            headers={**self._headers, "Content-Type": content_type},
        )
        is_json = "json" in reply.headers.get("Content-Type", "")
        answer = orjson.loads(reply.data) if is_json else {"message": reply.data.decode()}
        if reply.status >= 400:
            raise ApiError(reply.status, answer.get("message"))
        return answer

    def collect_garbage(self):
        """In the API server, which does so before it takes a heap profile."""
        reply = self._http.request("GET", f"{self.url}/debug/pprof/heap?gc=1", headers=self._headers)
        assert reply.status == 200, reply.data

    def create(self, obj, **query):
        namespace = obj["metadata"].get("namespace", "default")
        path = path_of(obj["kind"], namespace=namespace, api_version=obj.get("apiVersion"))
        created = self.request("POST", path, obj, **query)
        if obj["kind"] == "PriorityClass" and not query:
            self._wait_until_admitted(obj)
        return created

    def create_all(self, many):
        """Create concurrently, so in no particular order. Returns the stored objects in input order."""
        return concurrently(self.create, many)

    def get(self, kind, name, namespace="default", *, subresource=None):
        return self.request("GET", path_of(kind, name, namespace, subresource))

    def find(self, kind, name, namespace="default"):
        """Like `get`, but None if it does not exist."""
        return unless_missing(self.get, kind, name, namespace)

    def list(self, kind, namespace=None, **query):
        """Across all namespaces unless one is given. Items carry their kind, as kubectl prints them."""
        reply = self.request("GET", path_of(kind, namespace=namespace), **query)
        return [{"apiVersion": reply["apiVersion"], "kind": kind, **item} for item in reply["items"]]

    @contextlib.contextmanager
    def watch(self, kind, namespace=None, **query):
        """Pairs of an event's type and its object, until the block ends."""
        query = {"watch": "true", "resourceVersion": 0, "timeoutSeconds": 3600, **query}
        url = f"{self.url}{path_of(kind, namespace=namespace)}?{urlencode(query)}"
        patience = query["timeoutSeconds"] + 10
        reply = self._http.request("GET", url, headers=self._headers, preload_content=False, timeout=patience)
        assert reply.status == 200, reply.data
        try:
            yield ((event["type"], event["object"]) for event in map(orjson.loads, reply))
        finally:
            with contextlib.suppress(RuntimeError, OSError):  # if it has ended already
                reply.shutdown()  # wakes a reader in another thread

    def condition(self, pod, namespace="default"):
        """PodScheduled, or else nothing."""
        conditions = self.get("Pod", pod, namespace)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), {})

    def patch(self, kind, name, patch, namespace="default", *, subresource=None, style="merge", **query):
        """`style` is merge, strategic or json; a list is always a JSON patch."""
        content_type = f"application/{_PATCH_TYPES['json' if isinstance(patch, list) else style]}+json"
        path = path_of(kind, name, namespace, subresource)
        return self.request("PATCH", path, patch, content_type=content_type, **query)

    def delete(self, kind, name, namespace="default", body=None, **query):
        """Returns None if it was already gone."""
        return unless_missing(self.request, "DELETE", path_of(kind, name, namespace), body, **query)

    def token(self, service_account, namespace="default"):
        path = path_of("ServiceAccount", service_account, namespace, "token")
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def mark_ready(self, pod, namespace="default"):
        """Report what a kubelet would."""
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return self.patch("Pod", pod, {"status": status}, namespace, subresource="status", style="strategic")

    def node_of(self, pod, namespace="default"):
        return self.get("Pod", pod, namespace)["spec"].get("nodeName")

    def placements(self, namespace=None, **query):
        """Pod name to node name, for the pods that are bound."""
        pods = self.list("Pod", namespace, **query)
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"]}

    def why_pending(self, pod, namespace="default"):
        """The scheduler's message if it has tried the pod and failed, else an empty string."""
        return self.condition(pod, namespace).get("message", "")

    def events(self, name, namespace="default"):
        return self.list("Event", namespace, fieldSelector=f"involvedObject.name={name}")

    def _wait_until_admitted(self, priority_class):
        """Admission reads PriorityClasses from a cache, so a pod created at once could be refused."""
        trial = objects.pod("priority-trial", priorityClassName=priority_class["metadata"]["name"])

        def admitted():
            try:
                return self.create(trial, dryRun="All")["spec"]["priority"] == priority_class["value"]
            except ApiError as error:
                raise AssertionError(error) from error

        wait_for(admitted)


def concurrently(function, items):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(function, items))


def unless_missing(call, *args, **query):
    try:
        return call(*args, **query)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
