"""Running a pod's containers in sandboxes, in place of a kubelet."""

import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import urllib3

from tests.lab.binaries import binary
from tests.lab.chart import ROOT, containers
from tests.lab.process import Process, free_port
from tests.lab.scheduler_config import KUBE_EXTENDER

SCHEDULER_PORT = 10259
TOKEN_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_IMAGE = ["/usr", "/lib", "/lib64", "/bin", sys.base_prefix, sys.prefix, ROOT / "extender"]


class LocalPod:
    """A container sees its program and its mounts, on a root that is read-only if the manifest says so.

    Arguments and files stay as the manifest has them, but for ports and listening on loopback.
    `volumes` gives each volume but an emptyDir as a file, or as file names and their texts.
    """

    def __init__(self, lab, pod, volumes, *, token=None, hostname="replica"):
        self._lab = lab
        self._containers = containers(pod)
        self._hostname = hostname
        self._ports = {port: free_port() for port in (8888, 8889, SCHEDULER_PORT)}
        self._volumes = {name: self._volume(content) for name, content in volumes.items()}
        self._volumes |= {v["name"]: self._volume({}) for v in pod["spec"]["volumes"] if "emptyDir" in v}
        self._account = token and self._volume({"token": token})
        if self._account:
            shutil.copy(lab.plane.ca, self._account / "ca.crt")

    def read(self, volume, name):
        return (self._volumes[volume] / name).read_text()

    def extender(self):
        return self._start("extender", KUBE_EXTENDER, [], "startupProbe")

    def scheduler(self, name):
        flags = ["--bind-address=127.0.0.1", f"--secure-port={self._ports[SCHEDULER_PORT]}"]
        return self._start(name, binary("kube-scheduler", self._lab.plane.version), flags, "readinessProbe")

    def _start(self, name, program, flags, probe):
        """Returns once that probe passes, and the one for liveness."""
        container = self._containers[name]
        arguments = map(self._localised, container.get("command", [])[1:] + container["args"])
        command = [*self._sandbox(container, program), program, *arguments, *flags]
        url, path = self._address(name, container[probe])
        process = Process(command, self._lab.path(f"{name}.log"), url, ready_path=path)
        self._lab.run(process)
        assert self._passes(name, container["livenessProbe"])
        return process

    def _sandbox(self, container, program):
        command = [binary("bwrap"), "--die-with-parent", "--unshare-pid", "--unshare-uts", "--clearenv"]
        command += ["--hostname", self._hostname, "--dev", "/dev", "--proc", "/proc", "--chdir", "/"]
        command += ["--setenv", "HOME", "/"]  # as a container runtime does for a user with no home
        for mount in container["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            command += [kind, self._volumes[mount["name"]], mount["mountPath"]]
        for path in [*_IMAGE, program]:  # after the mounts, as the checkout may be under /tmp
            command += ["--ro-bind-try", path, path]
        if self._account:
            address = urlsplit(self._lab.plane.url)
            command += ["--ro-bind", self._account, TOKEN_MOUNT]
            command += ["--setenv", "KUBERNETES_SERVICE_HOST", address.hostname]
            command += ["--setenv", "KUBERNETES_SERVICE_PORT", address.port]
        if container.get("securityContext", {}).get("readOnlyRootFilesystem"):
            command += ["--remount-ro", "/"]
        return command

    def _address(self, name, probe):
        get = probe["httpGet"]
        named = {port.get("name"): port["containerPort"] for port in self._containers[name].get("ports", [])}
        port = self._ports[named.get(get["port"], get["port"])]
        return f"{get.get('scheme', 'HTTP').lower()}://127.0.0.1:{port}", get["path"]

    def _passes(self, name, probe):
        try:
            url = "".join(self._address(name, probe))
            return urllib3.request("GET", url, timeout=probe["timeoutSeconds"], retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _volume(self, content):
        if isinstance(content, Path):
            return content
        folder = self._lab.path("volume")
        folder.mkdir()
        for name, text in content.items():
            (folder / name).write_text(self._localised(text))
        return folder

    def _localised(self, text):
        for port, local in self._ports.items():
            text = text.replace(f":{port}", f":{local}")
        return text.replace("0.0.0.0", "127.0.0.1")


def installed_pod(lab, name, **options):
    """A pod of the Deployment of this name, in the namespace of the same name."""
    api = lab.api
    template = api.get("Deployment", name, name)["spec"]["template"]
    volumes = {
        volume["name"]: api.get("ConfigMap", volume["configMap"]["name"], name)["data"]
        for volume in template["spec"]["volumes"]
        if "configMap" in volume
    }
    token = api.token(template["spec"]["serviceAccountName"], name)
    return LocalPod(lab, template, volumes, token=token, **options)
