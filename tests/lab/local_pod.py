"""Running a pod's containers as local processes, in place of a kubelet."""

from tests.lab.binaries import binary
from tests.lab.chart import containers
from tests.lab.process import Process, free_port
from tests.lab.scheduler_config import KUBE_EXTENDER

CONFIG_MOUNT = "/etc/kube-extender"
SCHEDULER_PORT = 10259


class LocalPod:
    """Arguments and files stay as the manifest has them, but for paths, ports and listening on loopback.

    `files` is the content of the configuration volume; `paths` maps other mounts to local files.
    """

    def __init__(self, lab, pod, files, paths=None):
        self._lab = lab
        self._containers = containers(pod)
        self._ports = {port: free_port() for port in (8888, 8889, SCHEDULER_PORT)}
        self._volume = lab.path("volume")
        self._volume.mkdir()
        self._local = {CONFIG_MOUNT: self._volume, **(paths or {}), "0.0.0.0": "127.0.0.1"}
        self._local |= {f":{port}": f":{local}" for port, local in self._ports.items()}
        for name, text in files.items():
            (self._volume / name).write_text(self._localised(text))

    def read(self, name):
        return (self._volume / name).read_text()

    def extender(self, *flags):
        return self._start("extender", [KUBE_EXTENDER], flags)

    def scheduler(self, name, *flags):
        plane = self._lab.plane
        flags = [*flags, *plane.serving_flags(self._ports[SCHEDULER_PORT])]
        return self._start(name, [binary("kube-scheduler", plane.version)], flags)

    def _start(self, name, program, flags):
        """Returns once the container's own probes pass."""
        container = self._containers[name]
        arguments = map(self._localised, container.get("command", [])[1:] + container["args"])
        ready, alive = (container[probe]["httpGet"] for probe in ("readinessProbe", "livenessProbe"))
        assert ready["port"] == alive["port"]
        named = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
        port = self._ports[named.get(ready["port"], ready["port"])]
        url = f"{ready.get('scheme', 'HTTP').lower()}://127.0.0.1:{port}"
        log_path = self._lab.path(f"{name}.log")
        command = [*program, *arguments, *flags]
        process = self._lab.run(
            Process(command, log_path, url, ready_path=ready["path"], ca=self._lab.plane.ca)
        )
        assert process.status(alive["path"]) == 200
        return process

    def _localised(self, text):
        for in_pod, local in self._local.items():
            text = text.replace(in_pod, str(local))
        return text
