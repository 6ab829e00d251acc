"""A user who may do nothing but what `shadow` needs."""

import yaml

from tests.lab.api import Api, ApiError
from tests.lab.chart import DEPLOY
from tests.lab.waiting import wait_for


def reader(plane, **options):
    """Returns a kubeconfig."""
    api, role = plane.api, yaml.safe_load((DEPLOY / "read-only-role.yaml").read_text())
    name = role["metadata"]["name"]
    binding = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    api.create_all([role, binding, {"kind": "ServiceAccount", "metadata": {"name": name}}])
    token = wait_for(lambda: api.token(name))

    def allowed():
        try:
            return Api(plane.url, token=token, ca_certs=str(plane.ca)).list("Namespace")
        except ApiError:
            return False

    wait_for(allowed)
    return plane.kubeconfig(token=token, **options)
