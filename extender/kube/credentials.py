"""Finds the cluster and our credentials as kubectl does, then in the pod's service account."""

import os
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config

from extender.kube.errors import KubeError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Credentials:
    configuration: Configuration
    namespace: str

    @property
    def host(self) -> str:
        return (self.configuration.host or "").rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        token = self.configuration.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}

    def open_session(self) -> aiohttp.ClientSession:
        try:
            session: aiohttp.ClientSession = RESTClientObject(self.configuration).pool_manager
        except OSError as error:
            raise KubeError(f"cannot load the cluster's certificates: {error}") from error
        return session


async def load_credentials(kubeconfig: Path | None, context: str | None) -> Credentials:
    configuration = Configuration()
    configuration.connection_pool_maxsize = 0  # a bind never queues behind other requests
    candidates = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
    if any(map(os.path.isfile, candidates.split(os.pathsep))):
        return Credentials(configuration, await _from_kubeconfig(candidates, context, configuration))
    if kubeconfig or context:
        raise KubeError(f"no kubeconfig at {candidates}")
    try:
        load_incluster_config(configuration, try_refresh_token=False)
    except ConfigException as error:
        raise KubeError(
            f"no cluster: there is no kubeconfig at {candidates} and no service account; "
            "pass --kubeconfig or --snapshot"
        ) from error
    return Credentials(configuration, _own_namespace())


async def _from_kubeconfig(paths: str, context: str | None, configuration: Configuration) -> str:
    try:
        loader = await load_kube_config(paths, context, configuration, persist_config=False)
        return str((loader.current_context or {})["context"].get("namespace") or "default")
    except (ConfigException, OSError) as error:
        # The library appends the offending section, which can hold a token.
        cause = str(error).partition("{")[0]
        raise KubeError(f"cannot use kubeconfig {paths}: {cause}") from error
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise KubeError(f"cannot use kubeconfig {paths}: it is not a kubeconfig in YAML") from error


def _own_namespace() -> str:
    return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"
