"""Runs a kubeconfig's `exec` command as kubectl does: on our terminal, and only when it must."""

import asyncio
import os
import time
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime
from math import inf
from pathlib import Path
from subprocess import DEVNULL, PIPE

from msgspec import to_builtins

from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Cluster, Plugin
from extender.model.shape import Shape, seconds
from extender.util.codec import decode, dumps
from extender.util.errors import BadInput

TIMEOUT = 120.0
"""Long enough for someone to log in through a browser."""
RENEW_AHEAD = 90.0
"""More than the time between two looks at the credentials."""

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class Status(Shape):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Reply(Shape):
    api_version: str
    status: Status


@dataclass(frozen=True, repr=False)
class Issued:
    by: Plugin
    status: Status

    @property
    def lasts(self) -> bool:
        return time.time() + RENEW_AHEAD < (seconds(self.status.expiration_timestamp) or inf)


async def run_plugin(plugin: Plugin, cluster: Cluster) -> Issued:
    try:
        reply = decode(await _output(plugin, cluster), _Reply)
    except BadInput:  # the complaint could quote a secret
        raise _failed(plugin, "did not print an ExecCredential in JSON") from None
    status = reply.status
    if reply.api_version != plugin.api_version:
        raise _failed(plugin, f"answered in {reply.api_version}, not {plugin.api_version}")
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise _failed(plugin, "gave only one of a certificate and its key")
    if not (status.token or status.client_key_data):
        raise _failed(plugin, "gave neither a token nor a certificate")
    return Issued(plugin, status)


async def _output(plugin: Plugin, cluster: Cluster) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise _failed(plugin, "needs a terminal, and standard input is not one")
    try:
        spec = {
            "interactive": interactive,
            **({"cluster": _about(cluster)} if plugin.provide_cluster_info else {}),
        }
        request = dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
        variables = {each.name: each.value for each in plugin.env or ()}
        child = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args or (),
            stdin=0 if interactive else DEVNULL,
            stdout=PIPE,
            stderr=2,
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request.decode()},
        )
    except (OSError, ValueError) as error:
        hint = " ".join((plugin.install_hint or "").split())
        raise _failed(plugin, f"cannot be run: {error}{hint and f'. {hint}'}") from error
    try:
        output, _ = await asyncio.wait_for(child.communicate(), TIMEOUT)
    except TimeoutError:
        raise _failed(plugin, f"did not answer in {TIMEOUT:.0f} s") from None
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        raise _failed(plugin, f"exited with {child.returncode}")
    return output


def _about(cluster: Cluster) -> dict[str, object]:
    about: dict[str, object] = to_builtins(cluster)
    about.pop("extensions", None)
    if about.pop("certificate-authority", None) and cluster.certificate_authority:
        about["certificate-authority-data"] = b64encode(
            Path(cluster.certificate_authority).read_bytes()
        ).decode()
    for each in cluster.extensions or ():
        if each.name == _CLUSTER_EXTENSION:
            about["config"] = each.extension
    return about


def _failed(plugin: Plugin, how: str) -> KubeError:
    return KubeError(f"the credential plugin {plugin.command} {how}")
