"""Finds the cluster and our credentials as kubectl does, then in the pod's service account."""

import asyncio
import ipaddress
import logging
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config

from extender.kube.errors import KubeError

PLUGIN_TIMEOUT = 120.0
"""Long enough for someone to log in through a browser."""

_SERVER = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/.*)?", re.ASCII)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")

# It logs each error that it raises, with the kubeconfig's secrets in it.
logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Credentials:
    configuration: Configuration
    namespace: str
    tls: ssl.SSLContext

    @property
    def host(self) -> str:
        return (self.configuration.host or "").rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        token = self.configuration.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}


async def load_credentials(kubeconfig: Path | None, context: str | None) -> Credentials:
    configuration = Configuration(host="")
    candidates = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
    if any(map(os.path.isfile, candidates.split(os.pathsep))):
        namespace = await _from_kubeconfig(candidates, context, configuration)
    elif kubeconfig or context:
        raise KubeError(f"no kubeconfig at {candidates}")
    else:
        namespace = _from_service_account(candidates, configuration)
    credentials = Credentials(configuration, namespace, _tls(configuration))
    if not _SERVER.fullmatch(credentials.host):
        raise KubeError(f"cannot use kubeconfig {candidates}: server must be like https://HOST:PORT")
    if not all(value.isascii() and value.isprintable() for value in credentials.headers.values()):
        raise KubeError("cannot use the cluster's token: it is not one line of ASCII")
    configuration.proxy = configuration.proxy or _proxy_for(credentials.host)
    return credentials


async def _from_kubeconfig(paths: str, context: str | None, configuration: Configuration) -> str:
    try:
        async with asyncio.timeout(PLUGIN_TIMEOUT):
            loader = await load_kube_config(paths, context, configuration, persist_config=False)
        return str((loader.current_context or {})["context"].get("namespace") or "default")
    except (ConfigException, OSError, aiohttp.ClientError) as error:
        # The library appends the offending section, which can hold a token.
        cause = str(error).partition("{")[0] or "its credential plugin timed out"
        raise KubeError(f"cannot use kubeconfig {paths}: {cause}") from None
    except (yaml.YAMLError, AssertionError, AttributeError, KeyError, TypeError, ValueError):
        raise KubeError(f"cannot use kubeconfig {paths}: it is not a kubeconfig in YAML") from None


def _from_service_account(looked_at: str, configuration: Configuration) -> str:
    try:
        load_incluster_config(configuration, try_refresh_token=False)
        return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"
    except ConfigException as error:
        raise KubeError(
            f"no cluster: there is no kubeconfig at {looked_at} and no service account; "
            "pass --kubeconfig or --snapshot"
        ) from error
    except OSError as error:
        raise KubeError(f"cannot read the service account: {error}") from error


def _proxy_for(server: str) -> str | None:
    """From the environment, as in Go. aiohttp would look on a thread for each request, and send ~/.netrc."""
    url, proxies = urlsplit(server), getproxies()
    if url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address(url.hostname or "")
        if address.is_loopback or any(_holds(each, address) for each in proxies.get("no", "").split(",")):
            return None
    return proxies.get(url.scheme)


def _holds(network: str, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    try:
        return address in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False


def _tls(configuration: Configuration) -> ssl.SSLContext:
    files = (configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file)
    try:
        contents = tuple(Path(file).read_bytes() for file in files if file)
        return _tls_context(*files, configuration.verify_ssl, contents)
    except OSError as error:
        raise KubeError(f"cannot load the cluster's certificates: {error}") from error


@lru_cache(maxsize=1)
def _tls_context(
    ca: str | None, cert: str | None, key: str | None, verify: bool, _contents: tuple[bytes, ...]
) -> ssl.SSLContext:
    """The same object until a file changes, because connections are pooled by context."""
    context = ssl.create_default_context(cafile=ca)
    # Python 3.13 would refuse the CAs of older clusters, which kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert:
        context.load_cert_chain(cert, key, password="")  # fail rather than prompt
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
