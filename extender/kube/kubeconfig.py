"""Which cluster and user kubectl would take from the same files and flags."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from extender.kube.errors import KubeError
from extender.model.shape import Shape
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from extender.util.text import quoted


@dataclass(frozen=True)
class Access:
    """kubectl's flags. With none set: where kubectl looks, then in-cluster."""

    kubeconfig: Path | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None

    @property
    def paths(self) -> str:
        return str(self.kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")


class _Variable(Shape):
    name: str
    value: str = ""


class Plugin(Shape):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always"] | None = None


class _Section(Struct, rename="kebab", omit_defaults=True):
    pass


class _Extension(_Section):
    name: str = ""
    extension: Any = None


class Cluster(_Section):
    server: str | None = None
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool | None = None
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    proxy_url: str | None = None
    extensions: list[_Extension] | None = None


class AuthProvider(_Section):
    name: str = ""
    config: dict[str, Any] | None = None


class User(_Section):
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None
    token: str | None = None
    token_file: str | None = field(default=None, name="tokenFile")
    username: str | None = None
    password: str | None = None
    auth_provider: AuthProvider | None = None
    plugin: Plugin | None = field(default=None, name="exec")
    as_user: str | None = field(default=None, name="as")
    as_uid: str | None = None
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None


class _Context(_Section):
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None


class _Entry(_Section):
    name: str = ""
    cluster: Cluster | None = None
    user: User | None = None
    context: _Context | None = None


class _File(_Section):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class ActiveContext(NamedTuple):
    context: str
    cluster: Cluster
    user: User
    namespace: str


def choose(access: Access) -> ActiveContext | None:
    """None if neither a flag nor a file names a context. The first file to set anything wins."""
    files = list(_files(access))
    name = access.context or next((file.current_context for _, file in files if file.current_context), None)
    if not files and (access.kubeconfig or access.context):
        raise KubeError(f"no kubeconfig at {access.paths}")
    if not name:
        if access.kubeconfig:
            raise unusable(access, "it has no current-context; pass --context")
        return None

    def find(section: str, wanted: str | None) -> tuple[Path, _Entry] | None:
        for folder, file in files:
            found = [entry for entry in getattr(file, section) or () if entry.name == wanted]
            if len(found) > 1:
                raise unusable(access, f"two of its {section} are named {quoted(wanted)}")
            if found:
                return folder, found[0]
        return None

    if not (named := find("contexts", name)):
        raise unusable(access, f"it has no context {quoted(name)}")
    context = named[1].context or _Context()
    if not (cluster := find("clusters", context.cluster)):
        raise unusable(
            access, f"it has no cluster {quoted(context.cluster or '')}, which {quoted(name)} names"
        )
    user = find("users", context.user) or (Path(), _Entry())
    return ActiveContext(name, _cluster_in(*cluster), _user_in(*user), context.namespace or "default")


def context_names(access: Access) -> list[str]:
    return sorted({entry.name for _, file in _files(access) for entry in file.contexts or ()})


def unusable(access: Access, cause: object) -> KubeError:
    return KubeError(f"cannot use kubeconfig {access.paths}: {cause}")


def _files(access: Access) -> Iterator[tuple[Path, _File]]:
    """Each with its folder."""
    for path in map(Path, filter(None, access.paths.split(os.pathsep))):
        try:
            yield path.absolute().parent, read_shape(yaml.safe_load(path.read_bytes()) or {}, _File)
        except FileNotFoundError:
            continue
        except (OSError, BadInput) as error:
            raise unusable(Access(path), error) from None
        except (yaml.YAMLError, ValueError, RecursionError):  # the parser would quote a secret
            raise unusable(Access(path), "it is not a kubeconfig in YAML") from None


def _cluster_in(folder: Path, entry: _Entry) -> Cluster:
    cluster = entry.cluster or Cluster()
    return replace(cluster, certificate_authority=_beside(folder, cluster.certificate_authority))


def _user_in(folder: Path, entry: _Entry) -> User:
    user = entry.user or User()
    plugin = user.plugin
    if plugin and os.sep in plugin.command:  # a bare name is looked up in PATH
        plugin = replace(plugin, command=_beside(folder, plugin.command))
    if user.token_file and (folder / user.token_file).is_file():  # `token` only stands in for it
        user = replace(user, token=None)
    paths = ("client_certificate", "client_key", "token_file")
    return replace(user, plugin=plugin, **{name: _beside(folder, getattr(user, name)) for name in paths})


def _beside(folder: Path, path: str | None) -> str | None:
    return os.path.normpath(folder / path) if path else None
