"""The objects that an installation is made of. Only `doctor` reads these, and it can do without each."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from msgspec import field

from extender.files.documents import Entry
from extender.files.snapshot_file import contents_in
from extender.kube.client import Api
from extender.kube.errors import Forbidden, NotFound
from extender.kube.listing import Page, all_pages, read_record
from extender.model.event_reasons import BATCHES_RESUMED, BATCHES_STOPPED
from extender.model.kinds import AnyKind, Kind
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape
from extender.util.errors import BadInput

_COMPONENT, _REASONS = "kube-extender", (BATCHES_STOPPED, BATCHES_RESUMED)


class Named(Shape):
    metadata: RawMetadata = field(default_factory=RawMetadata)

    @property
    def key(self) -> str:
        return "/".join(filter(None, (self.metadata.namespace, self.metadata.name)))


class RawProgram(Shape):
    name: str = ""
    image: str = ""
    command: list[str] | None = None
    args: list[str] | None = None


class RawReference(Shape):
    kind: str = ""
    name: str = ""
    namespace: str | None = None


class RawFiles(Shape):
    config_map: RawReference | None = None


class RawPodSpec(Shape):
    service_account_name: str | None = None
    containers: list[RawProgram] | None = None
    init_containers: list[RawProgram] | None = None
    volumes: list[RawFiles] | None = None


class RawInstalledPod(Named):
    spec: RawPodSpec = field(default_factory=RawPodSpec)


class RawDeploymentSpec(Shape):
    template: RawInstalledPod = field(default_factory=RawInstalledPod)


class RawDeployment(Named):
    spec: RawDeploymentSpec = field(default_factory=RawDeploymentSpec)


class RawConfigMap(Named):
    data: dict[str, str] | None = None


class RawLeaseSpec(Shape):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    renew_time: datetime | None = None


class RawLease(Named):
    spec: RawLeaseSpec = field(default_factory=RawLeaseSpec)


class RawGrant(Shape):
    api_groups: list[str] | None = None
    resources: list[str] | None = None
    resource_names: list[str] | None = None
    verbs: list[str] | None = None


class RawRole(Named):
    rules: list[RawGrant] | None = None


class RawBinding(Named):
    role_ref: RawReference = field(default_factory=RawReference)
    subjects: list[RawReference] | None = None


class RawEventSource(Shape):
    component: str | None = None


class RawEvent(Named):
    reason: str | None = None
    message: str | None = None
    source: RawEventSource | None = None
    last_timestamp: datetime | None = None

    @property
    def is_about_batches(self) -> bool:
        return self.reason in _REASONS and self.source == RawEventSource(_COMPONENT)


N = TypeVar("N", bound=Named)


def _kind(name: str, shape: type[N], *versions: str, fields: tuple[str, ...] = ()) -> Kind[N]:
    parse = partial(read_shape, shape=shape)
    return Kind(name, versions, shape, shape, parse, optional=len(versions) > 1, fields=fields)


_RBAC = "rbac.authorization.k8s.io/v1"
DEPLOYMENTS = _kind("Deployment", RawDeployment, "apps/v1")
STATIC_PODS = _kind("Pod", RawInstalledPod, "v1")
CONFIG_MAPS = _kind("ConfigMap", RawConfigMap, "v1")
LEASES = _kind("Lease", RawLease, "coordination.k8s.io/v1", fields=("metadata.namespace!=kube-node-lease",))
ROLES, CLUSTER_ROLES = _kind("Role", RawRole, _RBAC), _kind("ClusterRole", RawRole, _RBAC)
BINDINGS = _kind("RoleBinding", RawBinding, _RBAC)
CLUSTER_BINDINGS = _kind("ClusterRoleBinding", RawBinding, _RBAC)
ROUTES = _kind(
    "MutatingAdmissionPolicyBinding",
    Named,
    *(f"admissionregistration.k8s.io/{version}" for version in ("v1", "v1beta1", "v1alpha1")),
)
EVENTS = _kind(
    "Event", RawEvent, "v1", fields=tuple(f"source={_COMPONENT},reason={each}" for each in _REASONS)
)

_OURS = {"app.kubernetes.io/name": "kube-extender"}
_LABELS: dict[AnyKind, dict[str, str]] = {
    **dict.fromkeys((DEPLOYMENTS, CONFIG_MAPS, ROUTES), _OURS),
    **{kind: {} for kind in (LEASES, EVENTS, ROLES, CLUSTER_ROLES, BINDINGS, CLUSTER_BINDINGS)},
    STATIC_PODS: {"component": "kube-scheduler"},
}
KINDS = tuple(_LABELS)
_BY_NAME = {kind.name: kind for kind in _LABELS}


class Survey:
    def __init__(self) -> None:
        self._found: dict[AnyKind, dict[str, Any]] = {}
        self.server_version = ""
        """Unknown for a dump."""

    def has(self, *kinds: AnyKind) -> bool:
        return all(kind in self._found for kind in kinds)

    def table(self, kind: Kind[N]) -> Mapping[str, N]:
        return self._found.get(kind, {})

    def see(self, entry: Entry, metadata: RawMetadata | None) -> AnyKind | None:
        """Takes in an object of a dump. Returns its kind if it is kept. `metadata` may be read already."""
        if contents := contents_in(entry):
            self.server_version = contents.server_version
            for listed in filter(None, map(_BY_NAME.get, contents.listed)):
                self._found.setdefault(listed, {})
        kind = _BY_NAME.get(entry.kind)
        if not (kind and entry.is_in_group_of(kind.api_versions[0])):
            return None
        if metadata and kind in (CONFIG_MAPS, EVENTS):  # an autoscaler's, which says nothing of the others
            return None
        try:
            metadata, found = metadata or entry.read(Named).metadata, self._found.setdefault(kind, {})
            if _LABELS[kind].items() <= (metadata.labels or {}).items():
                record = entry.read(kind.record)
                if not isinstance(record, RawEvent) or record.is_about_batches:
                    found[record.key] = record
                    return kind
        except BadInput as error:
            raise entry.fault(error) from error
        return None

    async def read(self, api: Api) -> None:
        self.server_version = await server_version(api)
        for kind in KINDS:
            with suppress(Forbidden, NotFound):
                records = [
                    read_record(kind, item) async for page in pages_of(api, kind) for item in page.items
                ]
                self._found[kind] = {record.key: record for record in records if record}


async def server_version(api: Api) -> str:
    with suppress(Forbidden, NotFound):
        return str((await api.get("/version")).get("gitVersion") or "")
    return ""


def pages_of(api: Api, kind: AnyKind) -> AsyncIterator[Page]:
    """Only the objects that may belong to an installation."""
    return all_pages(api, kind, {"labelSelector": ",".join(map("=".join, _LABELS[kind].items()))})
