"""We are who kubectl is, given the same files and flags."""

import json
import os
import pty
import subprocess
import sys
from base64 import b64decode

import pytest
import yaml

from extender.kube import client as client_module
from extender.kube.client import connect
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access
from tests.lab.binaries import binary
from tests.lab.kubectl import kubectl
from tests.lab.objects import node
from tests.lab.scheduler_config import KUBE_EXTENDER

EXEC_VERSION = "client.authentication.k8s.io/v1"
NOWHERE = "https://127.0.0.1:1"


@pytest.fixture
def write(plane, tmp_path, monkeypatch):
    """Each file gets a folder of its own, and goes on the end of KUBECONFIG."""
    paths = []

    def write(user=None, *, name="lab", current="lab", server=plane.url):
        cluster = {"server": server, "certificate-authority": "ca.crt"}
        content = {
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {"token": plane.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": current,
        }
        (folder := tmp_path / str(len(paths))).mkdir()
        (folder / "ca.crt").write_bytes(plane.ca.read_bytes())
        paths.append(folder / "config")
        paths[-1].write_text(yaml.safe_dump(content))
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [tmp_path / "absent", "", *paths])))
        return folder

    return write


def certificate_of(plane, user):
    fields = yaml.safe_load(plane.kubeconfig(user=user).read_text())["users"][0]["user"]
    pems = (b64decode(fields[f"client-{part}-data"]).decode() for part in ("certificate", "key"))
    return dict(zip(("clientCertificateData", "clientKeyData"), pems, strict=True))


def plugin(command="./login", **fields):
    return {
        "exec": {"apiVersion": EXEC_VERSION, "command": command, "interactiveMode": "IfAvailable", **fields}
    }


def write_plugin(folder, status, before=""):
    reply = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
    script = f"#!{sys.executable} -S\nimport os, sys\n{before}\nprint({json.dumps(reply)!r})\n"
    (folder / "login").write_text(script)
    (folder / "login").chmod(0o700)


async def whoami(client):
    review = await client.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]


async def as_kubectl(*flags, **access):
    done = kubectl("auth", "whoami", "-o", "json", *flags)
    assert done.returncode == 0, done.stderr
    async with connect(Access(**access)) as client:
        ours = await whoami(client)
    assert ours == json.loads(done.stdout)["status"]["userInfo"]
    return ours


async def test_the_first_file_to_name_a_context_wins(write):
    write(name="silent", current="", server=NOWHERE)
    write()
    write(name="other", current="other", server=NOWHERE)
    write({"token": "of a later file"}, server=NOWHERE)
    assert (await as_kubectl())["username"] == "admin"


async def test_a_context_may_come_from_a_later_file(write):
    write(name="other", server=NOWHERE)
    write(current="other")
    assert (await as_kubectl())["username"] == "admin"


@pytest.mark.parametrize(
    ("flags", "access", "name", "groups"),
    [
        ([], {}, "viewer", ["a", "b"]),
        (["--as=jö"], {"as_user": "jö"}, "jö", ["a", "b"]),
        (["--as-group=c", "--as-uid=9"], {"as_groups": ("c",), "as_uid": "9"}, "viewer", ["c"]),
    ],
)
async def test_impersonation(plane, write, flags, access, name, groups):
    extra = {"example.com/team": ["one", "two"]}
    write(
        {"token": plane.token, "as": "viewer", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    )
    who = await as_kubectl(*flags, **access)
    assert (who["username"], who["groups"], who["extra"]) == (name, [*groups, "system:authenticated"], extra)


async def test_groups_without_a_user_are_refused_and_not_ignored(plane, write):
    write({"token": plane.token, "as-groups": ["viewers"]})
    assert "without impersonating a user" in kubectl("auth", "whoami").stderr
    with pytest.raises(KubeError, match="without a user"):
        await connect(Access()).__aenter__()


def test_a_command_has_only_the_rights_of_the_user_it_acts_as(api, write):
    write()
    api.create(node("n1"))
    assert subprocess.run([KUBE_EXTENDER, "audit"], capture_output=True).returncode == 0
    refused = subprocess.run([KUBE_EXTENDER, "audit", "--as", "nobody"], capture_output=True, text=True)
    assert (refused.returncode, 'User "nobody" cannot list' in refused.stderr) == (2, True)


@pytest.mark.parametrize("gives", ["token", "certificate", "both"])
async def test_a_plugin_beside_its_file(plane, write, gives):
    write(name="other", current="")
    status = {"token": plane.token} if gives != "certificate" else {}
    write_plugin(write(plugin()), status | (certificate_of(plane, "certified") if gives != "token" else {}))
    assert (await as_kubectl())["username"] == ("admin" if gives == "token" else "certified")


async def test_a_token_file_comes_before_a_token_and_a_token_before_a_plugin(plane, write):
    folder = write({"token": "stale", "tokenFile": "token", **plugin("./absent")})
    (folder / "token").write_text(plane.token + "\n")
    assert (await as_kubectl())["username"] == "admin"


async def test_a_plugin_is_told_what_kubectl_tells_it(plane, write):
    user = plugin(provideClusterInfo=True, args=["--x", "1"], env=[{"name": "TEAM", "value": "a"}])
    folder = write(user)
    told = "sys.argv[1:], os.environ['TEAM'], os.environ['KUBERNETES_EXEC_INFO'].strip()"
    record = f"print({told}, sep='|', file=open({str(folder / 'told')!r}, 'a'))"
    write_plugin(folder, {"token": plane.token}, record)
    await as_kubectl()
    theirs, ours = (line.split("|") for line in (folder / "told").read_text().splitlines())
    assert ours[:2] == theirs[:2]
    told = json.loads(theirs[2])
    told["spec"]["cluster"].pop("config")  # null
    assert json.loads(ours[2]) == told


async def test_a_plugin_runs_once_while_its_answer_lasts(plane, write, monkeypatch):
    monkeypatch.setattr(client_module, "RELOAD_AT_MOST_EVERY", 0)
    folder = write(plugin())
    write_plugin(folder, {"token": plane.token}, f"open({str(folder / 'runs')!r}, 'a').write('x')")
    async with connect(Access()) as client:
        await client.reload_credentials()
        assert (await whoami(client))["username"] == "admin"
    assert (folder / "runs").read_text() == "x"


async def test_switching_the_context_does_not_move_a_running_command(plane, write, monkeypatch):
    monkeypatch.setattr(client_module, "RELOAD_AT_MOST_EVERY", 0)
    write({"token": plane.token, "as": "viewer"})
    write(name="root")
    async with connect(Access()) as client:
        assert kubectl("config", "use-context", "root").returncode == 0
        await client.reload_credentials()
        assert (await whoami(client))["username"] == "viewer"


@pytest.mark.parametrize("program", ["kubectl", "ours"])
def test_a_plugin_prompts_on_the_terminal(plane, api, write, program):
    api.create(node("n1"))
    prompt = "print('Code: ', end='', file=sys.stderr, flush=True)\nassert input() == '1234'"
    write_plugin(write(plugin()), {"token": plane.token}, prompt)
    ours, theirs = pty.openpty()
    command = [binary("kubectl"), "auth", "whoami"] if program == "kubectl" else [KUBE_EXTENDER, "audit"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, stderr=theirs) as child:
        assert os.read(ours, 1 << 16) == b"Code: "
        os.write(ours, b"1234\n")
    os.close(ours)
    os.close(theirs)
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "please log in"),
        ({"command": "./absent", "interactiveMode": "Always"}, "standard input is not"),
        ({"command": "absent-plugin", "installHint": "Install it first."}, "Install it first."),
    ],
)
def test_a_plugin_that_fails_is_heard(write, fields, said):
    write_plugin(write(plugin(**fields)), {}, "sys.exit('please log in')")
    assert said in kubectl("auth", "whoami").stderr
    done = subprocess.run([KUBE_EXTENDER, "audit"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, said in done.stderr) == (2, True)
