"""Compares the permissions that an installation needs with its roles. An access review would be a write."""

from collections.abc import Iterator
from typing import NamedTuple

from extender.config import Settings, kinds_needed
from extender.doctor.installation import Installation
from extender.doctor.report import Problem
from extender.doctor.survey import (
    BINDINGS,
    CLUSTER_BINDINGS,
    CLUSTER_ROLES,
    ROLES,
    RawGrant,
    RawReference,
    Survey,
)

RBAC = (ROLES, CLUSTER_ROLES, BINDINGS, CLUSTER_BINDINGS)


class Need(NamedTuple):
    verb: str
    resource: str
    group: str = ""
    key: str = "/"
    """`namespace/name`, where one namespace or one object is enough."""

    def __str__(self) -> str:
        return f"{self.verb} {'.'.join(filter(None, (self.resource, self.group)))}"


def extenders_needs(settings: Settings) -> Iterator[Need]:
    for kind in kinds_needed(settings):
        group = kind.api_versions[0].rpartition("/")[0]
        yield from (Need(verb, kind.plural, group) for verb in ("list", "watch"))
    yield from (
        Need("get", "pods"),
        Need("create", "pods/binding"),
        Need("patch", "pods/status"),
        Need("create", "events"),
    )
    if settings.preemption.evict_for_affinity == "sameNode":
        yield Need("delete", "pods")
    if settings.runtime_classes.live or settings.flavors:
        yield Need("patch", "pods")


def _schedulers_needs(lease: str) -> Iterator[Need]:
    """Access to its Lease, and one permission from each of its two roles, to show that the role is bound."""
    yield from (Need("create", "events", "events.k8s.io"), Need("update", "persistentvolumeclaims"))
    if lease:
        for verb in ("get", "update", "watch"):  # the extender watches it
            yield Need(verb, "leases", "coordination.k8s.io", lease)


def check_permissions(installation: Installation, settings: Settings, survey: Survey) -> Iterator[Problem]:
    grants = list(_grants(installation.user, survey))
    needs = dict.fromkeys([*extenders_needs(settings), *_schedulers_needs(installation.lease)])
    if lacking := [need for need in needs if not any(_allows(where, grant, need) for where, grant in grants)]:
        yield Problem(
            "permissions",
            f"{installation.user} has no permission to {', '.join(map(str, lacking))}.",
            "Restore its roles with `helm upgrade --reuse-values`, or apply the manifests or the "
            "recipe's rbac.yaml again.",
        )


def _grants(user: str, survey: Survey) -> Iterator[tuple[str, RawGrant]]:
    """The user's RBAC rules, each with its namespace, which is empty for all namespaces."""
    for binding in (*survey.table(CLUSTER_BINDINGS).values(), *survey.table(BINDINGS).values()):
        namespace, reference = binding.metadata.namespace or "", binding.role_ref
        if any(_is(user, subject, namespace) for subject in binding.subjects or ()):
            if reference.kind == "Role":
                role = survey.table(ROLES).get(f"{namespace}/{reference.name}")
            else:
                role = survey.table(CLUSTER_ROLES).get(reference.name)
            yield from ((namespace, grant) for grant in (role.rules if role else None) or ())


def _is(user: str, subject: RawReference, namespace: str) -> bool:
    if subject.kind == "ServiceAccount":
        return user == f"system:serviceaccount:{subject.namespace or namespace}:{subject.name}"
    if subject.kind == "User":
        return user == subject.name
    groups = ["system:authenticated"]
    if user.startswith("system:serviceaccount:"):
        groups += ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
    return subject.name in groups


def _allows(where: str, grant: RawGrant, need: Need) -> bool:
    namespace, _, name = need.key.partition("/")
    resources = {"*", need.resource, f"*/{need.resource.partition('/')[2]}"}
    return (
        where in ("", namespace)
        and not {"*", need.verb}.isdisjoint(grant.verbs or ())
        and not {"*", need.group}.isdisjoint(grant.api_groups or ())
        and not resources.isdisjoint(grant.resources or ())
        and (not grant.resource_names or name in grant.resource_names)
    )
