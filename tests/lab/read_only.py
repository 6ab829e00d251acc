"""A user who has only the read-only role."""

import yaml

from tests.lab.api import Api, ApiError
from tests.lab.chart import READ_ONLY_ROLE
from tests.lab.waiting import wait_for


def reader(plane, may_create=(), **options):
    """Returns a kubeconfig."""
    api, role = plane.api, yaml.safe_load(READ_ONLY_ROLE.read_text())
    role["rules"] += [{"apiGroups": [""], "resources": [each], "verbs": ["create"]} for each in may_create]
    name = role["metadata"]["name"]
    binding = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    api.create_all([role, binding, {"kind": "ServiceAccount", "metadata": {"name": name}}])
    token = wait_for(lambda: api.token(name))
    wait_for(lambda: is_allowed(plane, token))
    return plane.kubeconfig(token=token, **options)


def is_allowed(plane, token):
    """A new role takes a moment to count."""
    try:
        return Api(plane.url, token=token, ca_certs=str(plane.ca)).list("Namespace")
    except ApiError:
        return False
