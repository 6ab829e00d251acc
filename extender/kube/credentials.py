"""Finds the cluster and our credentials as kubectl does, then in the pod's service account."""

import asyncio
import ipaddress
import logging
import re
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config_from_dict
from msgspec import to_builtins
from msgspec.structs import replace

from extender.kube.credential_plugin import TIMEOUT, Issued, run_plugin
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access, Cluster, User, choose, unusable

_SERVER = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/.*)?", re.ASCII)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")

# It logs each error that it raises, with the kubeconfig's secrets in it.
logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)


@dataclass(frozen=True, repr=False)
class Credentials:
    configuration: Configuration
    namespace: str
    tls: ssl.SSLContext
    headers: list[tuple[str, str]]
    context: str | None
    issued: Issued | None

    @property
    def host(self) -> str:
        return (self.configuration.host or "").rstrip("/")


async def load_credentials(access: Access, issued: Issued | None = None) -> Credentials:
    """`issued` is what a credential plugin gave earlier, which serves for as long as it lasts."""
    configuration, chosen = Configuration(host=""), choose(access)
    if chosen:
        user, issued = await _logged_in(chosen.user, chosen.cluster, issued)
        await _from_kubeconfig(access, chosen.cluster, user, configuration)
        namespace = chosen.namespace
    else:
        user, namespace = User(), _from_service_account(access.paths, configuration)
    headers = list(_impersonation(user, access))
    if token := configuration.api_key.get("BearerToken", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise KubeError("cannot use the cluster's token: it is not one line of ASCII")
        headers.append(("Authorization", token))
    if not all(value.isprintable() for _, value in headers):
        raise KubeError("cannot impersonate: a name has a control character")
    context = chosen.context if chosen else None
    credentials = Credentials(configuration, namespace, _tls(configuration), headers, context, issued)
    if not _SERVER.fullmatch(credentials.host):
        raise unusable(access, "server must be like https://HOST:PORT")
    configuration.proxy = configuration.proxy or _proxy_for(credentials.host)
    return credentials


async def _logged_in(user: User, cluster: Cluster, issued: Issued | None) -> tuple[User, Issued | None]:
    """The user with the one set of credentials that kubectl would send."""
    plugin, user = user.plugin, replace(user, plugin=None)
    own = (user.token, user.token_file, user.username, user.client_certificate, user.client_certificate_data)
    if plugin is None or any(own):
        return user, None
    if not (issued and issued.by == plugin and issued.lasts):
        issued = await run_plugin(plugin, cluster)
    status = issued.status
    cert, key = (
        b64encode((pem or "").encode()).decode()
        for pem in (status.client_certificate_data, status.client_key_data)
    )
    return replace(user, token=status.token, client_certificate_data=cert, client_key_data=key), issued


async def _from_kubeconfig(
    access: Access, cluster: Cluster, user: User, configuration: Configuration
) -> None:
    def entry(section: str, fields: dict[str, object]) -> list[object]:
        return [{"name": "only", section: {key: value for key, value in fields.items() if value}}]

    merged = {
        "clusters": entry("cluster", to_builtins(cluster)),
        "users": entry("user", to_builtins(user)),
        "contexts": entry("context", {"cluster": "only", "user": "only"}),
    }
    try:
        async with asyncio.timeout(TIMEOUT):
            await load_kube_config_from_dict(merged, "only", configuration)
    except (ConfigException, OSError, aiohttp.ClientError) as error:
        # The library appends the offending section, which can hold a token.
        raise unusable(access, str(error).partition("{")[0] or "its auth-provider timed out") from None
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError):
        raise unusable(access, "its certificate data or its auth-provider is malformed") from None


def _impersonation(user: User, access: Access) -> Iterator[tuple[str, str]]:
    """Each flag replaces the kubeconfig's field of the same name, and leaves the others."""
    name, uid = access.as_user or user.as_user, access.as_uid or user.as_uid
    groups, extras = access.as_groups or user.as_groups or (), user.as_user_extra or {}
    if name:
        yield "Impersonate-User", name
    elif uid or groups or extras:
        raise KubeError("cannot impersonate a group, a UID or extra fields without a user; pass --as")
    if uid:
        yield "Impersonate-Uid", uid
    yield from (("Impersonate-Group", group) for group in groups)
    for key, values in extras.items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)


def _from_service_account(looked_at: str, configuration: Configuration) -> str:
    try:
        load_incluster_config(configuration, try_refresh_token=False)
        return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"
    except ConfigException as error:
        raise KubeError(
            f"no cluster: there is no kubeconfig with a current-context at {looked_at} and no "
            "service account; "
            "pass --kubeconfig, --context or --snapshot"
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
