"""Running a pod's containers in sandboxes, in place of a kubelet."""

import shutil
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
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
        self._running = {}
        self._liveness = {}
        """By container, when it is next probed and how often in a row it has failed."""
        self.restarts = 0

    def read(self, volume, name):
        return (self._volumes[volume] / name).read_text()

    def extender(self, server=None):
        return self._start("extender", KUBE_EXTENDER, [], server, "startupProbe")

    def scheduler(self, name):
        flags = ["--bind-address=127.0.0.1", f"--secure-port={self._ports[SCHEDULER_PORT]}"]
        return self._start(
            name, binary("kube-scheduler", self._lab.plane.version), flags, None, "readinessProbe"
        )

    def keep_alive(self, name):
        """Call it often. Restarts the container as its liveness probe demands, with a backoff."""
        probe, process = self._containers[name]["livenessProbe"], self._running[name]
        due, failures = self._liveness.get(name, (0, 0))
        if time.monotonic() < due:
            return
        if not process.running:
            process.start(wait=False)
        due, failures = (
            time.monotonic() + probe["periodSeconds"],
            0 if self._passes(name, probe) else failures + 1,
        )
        if failures == probe["failureThreshold"]:
            psutil.Process(process.pid).children(recursive=True)[-1].terminate()  # inside the sandbox
            process.wait()
            due, failures = time.monotonic() + 10 * self.restarts, 0
            self.restarts += 1
        self._liveness[name] = due, failures

    def _start(self, name, program, flags, server, probe):
        """Returns once that probe passes, and the one for liveness."""
        container = self._containers[name]
        arguments = map(self._localised, container.get("command", [])[1:] + container["args"])
        command = [*self._sandbox(container, program, server), program, *arguments, *flags]
        url, path = self._address(name, container[probe])
        process = Process(command, self._lab.path(f"{name}.log"), url, ready_path=path)
        self._running[name] = self._lab.run(process)
        assert self._passes(name, container["livenessProbe"])
        return process

    def _sandbox(self, container, program, server):
        command = [binary("bwrap"), "--die-with-parent", "--unshare-pid", "--unshare-uts", "--clearenv"]
        command += ["--hostname", self._hostname, "--dev", "/dev", "--proc", "/proc", "--chdir", "/"]
        command += ["--setenv", "HOME", "/"]  # as a container runtime does for a user with no home
        for mount in container["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            command += [kind, self._volumes[mount["name"]], mount["mountPath"]]
        for path in [*_IMAGE, program]:  # after the mounts, as the checkout may be under /tmp
            command += ["--ro-bind-try", path, path]
        if self._account:
            address = urlsplit(server or self._lab.plane.url)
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
    }
    token = api.token(template["spec"]["serviceAccountName"], name)
    return LocalPod(lab, template, volumes, token=token, **options)
