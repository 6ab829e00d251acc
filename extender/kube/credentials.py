"""Finds the cluster and our credentials as kubectl does, then in the pod's service account."""

import re
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace
from yarl import URL

from extender.kube.auth_provider import stored_token
from extender.kube.client_tls import client_context
from extender.kube.credential_plugin import Issued, run_plugin
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access, ActiveContext, Cluster, User, choose, unusable
from extender.kube.proxy import proxy_for
from extender.util.errors import BadInput

_HOST = r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?"
_SERVER = re.compile(rf"(https?)://({_HOST}(?:/.*)?)|({_HOST})/?", re.ASCII | re.IGNORECASE)
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True, repr=False)
class Credentials:
    host: str
    proxy: URL | None
    namespace: str
    tls: ssl.SSLContext
    headers: list[tuple[str, str]]
    context: str | None
    issued: Issued | None


async def load_credentials(access: Access, issued: Issued | None = None) -> Credentials:
    """`issued` is what a credential plugin gave earlier, which serves for as long as it lasts."""
    chosen = choose(access)
    try:
        return await _load(chosen or _service_account(access.paths), access, issued)
    except (BadInput, OSError) as error:
        if chosen:
            raise unusable(access, error) from None
        raise KubeError(f"cannot use the service account: {error}") from None


async def _load(chosen: ActiveContext, access: Access, issued: Issued | None) -> Credentials:
    context, cluster, user, namespace = chosen
    host, headers = _host(cluster), list(_impersonation(user, access))
    if not all(value.isprintable() for _, value in headers):
        raise KubeError("cannot impersonate: a name has a control character")
    proxy = proxy_for(host, cluster.proxy_url)
    if host.startswith("https:"):
        _refuse_conflicts(cluster, user)
        user, issued = await _logged_in(user, cluster, issued)
    else:  # anybody on the way could read a credential
        cluster, user = Cluster(), User()
    headers += _authorization(user)
    return Credentials(host, proxy, namespace, _tls(cluster, user), headers, context or None, issued)


def _host(cluster: Cluster) -> str:
    """A server with no scheme is plain HTTP to kubectl, even if the cluster has a CA."""
    if not (match := _SERVER.fullmatch(cluster.server or "")):
        raise BadInput("server must be like https://HOST:PORT")
    return f"{(match[1] or 'http').lower()}://{match[2] or match[3]}".rstrip("/")


def _refuse_conflicts(cluster: Cluster, user: User) -> None:
    """kubectl refuses these pairs, and a guess might trust the wrong server or act as the wrong user."""
    has_ca = cluster.certificate_authority or cluster.certificate_authority_data
    pairs = {
        "a CA and insecure-skip-tls-verify": (has_ca, cluster.insecure_skip_tls_verify),
        "a token and a username": (user.token or user.token_file, user.username or user.password),
        "exec and an auth-provider": (user.plugin, user.auth_provider),
    }
    for names, pair in pairs.items():
        if all(pair):
            raise BadInput(f"it has both {names}; remove one")


async def _logged_in(user: User, cluster: Cluster, issued: Issued | None) -> tuple[User, Issued | None]:
    """The user with the one set of credentials that kubectl would send."""
    if user.token or user.token_file or user.username:
        return user, None
    if user.auth_provider:
        return replace(user, token=stored_token(user.auth_provider)), None
    if user.plugin is None or user.client_certificate or user.client_certificate_data:
        return user, None
    if not (issued and issued.by == user.plugin and issued.lasts):
        issued = await run_plugin(user.plugin, cluster)
    status = issued.status
    cert, key = (
        b64encode((pem or "").encode()).decode()
        for pem in (status.client_certificate_data, status.client_key_data)
    )
    return User(token=status.token, client_certificate_data=cert, client_key_data=key), issued


def _authorization(user: User) -> Iterator[tuple[str, str]]:
    stored = Path(user.token_file).read_text("latin-1") if user.token_file and not user.token else ""
    if token := (user.token or stored).strip():
        if not (token.isascii() and token.isprintable()):
            raise BadInput("its token is not one line of ASCII")
        yield "Authorization", f"Bearer {token}"
    elif user.token_file:
        raise BadInput(f"its tokenFile {user.token_file} is empty")
    elif user.username:
        pair = f"{user.username}:{user.password or ''}"
        yield "Authorization", f"Basic {b64encode(pair.encode()).decode()}"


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


def _service_account(looked_at: str) -> ActiveContext:
    # Imported here because it loads every generated API, which would slow the start of each command.
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config import ConfigException, load_incluster_config

    found = Configuration(host="")
    try:
        load_incluster_config(found, try_refresh_token=False)
    except ConfigException as error:
        raise KubeError(
            f"no cluster: there is no kubeconfig with a current-context at {looked_at} and no "
            "service account; pass --kubeconfig, --context or --snapshot"
        ) from error
    cluster = Cluster(server=found.host, certificate_authority=found.ssl_ca_cert)
    user = User(token=found.api_key["BearerToken"].removeprefix("Bearer "))
    namespace = _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"
    return ActiveContext("", cluster, user, namespace)


def _tls(cluster: Cluster, user: User) -> ssl.SSLContext:
    return client_context(
        _pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data),
        _pem("client-certificate", user.client_certificate, user.client_certificate_data),
        _pem("client-key", user.client_key, user.client_key_data),
        server_name=cluster.tls_server_name,
        verify=not cluster.insecure_skip_tls_verify,
    )


def _pem(field: str, path: str | None, embedded: str | None) -> bytes | None:
    if embedded:
        try:
            return b64decode(embedded)
        except ValueError:
            raise BadInput(f"its {field}-data is not base64") from None
    return Path(path).read_bytes() if path else None
