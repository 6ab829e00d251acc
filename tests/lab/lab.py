"""The processes of one test, around a control plane that outlives it.

def test_placement(lab, api):
    api.create(node("n1"))
    extender, scheduler = lab.start("offload")
    api.create(pod("web"))
    assert wait_for(lambda: api.node_of("web")) == "n1"
"""

import itertools

import yaml

from tests.lab import scheduler_config
from tests.lab.process import Process, free_port
from tests.lab.scheduler_config import KUBE_EXTENDER

_OPEN_METRICS = "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics"
_UNTHROTTLED = {"qps": 5000, "burst": 5000}  # the default caps a scheduler at 50 pods a second
_QUICK_LEASE = {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "500ms"}


class Lab:
    """A context manager that kills what it started. Each starter returns a ready `Process`."""

    def __init__(self, plane, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self.plane = plane
        self.api = plane.api
        self.directory = directory
        self.processes = []
        self._serial = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()

    def start(self, mode="offload", config=None, *, extender_flags=(), scheduler_flags=(), **settings):
        """The extender, and a scheduler that calls it. `settings` are as for `scheduler`."""
        extender = self.extender(config, flags=extender_flags, wait=False)
        flags = ["--config", self.write("extender", config)] if config else []
        configuration = scheduler_config.ours(mode, extender.url, *flags)
        scheduler = self.scheduler(configuration, flags=scheduler_flags, wait=False, **settings)
        extender.wait_ready()
        scheduler.wait_ready()
        return extender, scheduler

    def extender(self, config=None, *, flags=(), kubeconfig=None, address=None, wait=True):
        """`kube-extender serve`, with `config` as its configuration file."""
        address = address or f"127.0.0.1:{free_port()}"
        command = [KUBE_EXTENDER, "serve", "--listen", address]
        command += ["--kubeconfig", kubeconfig or self.plane.kubeconfig()]
        if config is not None:
            command += ["--config", self.write("extender", config)]
        process = Process([*command, *flags], self.path("extender.log"), f"http://{address}")
        return self.run(process, wait=wait)

    def scheduler(self, config=None, *, flags=(), kubeconfig=None, leader_elect=False, wait=True, **settings):
        """kube-scheduler, stock unless given a `config` from `scheduler_config`.

        `settings` replace top-level keys of the configuration: `percentageOfNodesToScore=100`.
        """
        config = config or scheduler_config.stock()
        config = config | {
            "clientConnection": {"kubeconfig": str(kubeconfig or self.plane.kubeconfig()), **_UNTHROTTLED},
            "leaderElection": {
                **config.get("leaderElection", {}),
                "leaderElect": leader_elect,
                **_QUICK_LEASE,
            },
            **settings,
        }
        flags = [f"--config={self.write('scheduler', config)}", _OPEN_METRICS, *flags]
        return self.run(self.plane.component("kube-scheduler", self.path("scheduler.log"), flags), wait=wait)

    def controller_manager(self, *controllers, flags=(), wait=True):
        """kube-controller-manager with only these controllers: "deployment", "replicaset", "disruption"."""
        flags = [
            f"--kubeconfig={self.plane.kubeconfig()}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            f"--flex-volume-plugin-dir={self.directory}",  # or it creates a folder under /usr
            _OPEN_METRICS,
            *flags,
        ]
        log_path = self.path("controller-manager.log")
        process = self.plane.component("kube-controller-manager", log_path, flags, ready_path="/healthz")
        return self.run(process, wait=wait)

    def run(self, process, *, wait=True):
        """Start any `Process`, to be killed with the rest and to have its log shown on failure."""
        self.processes.append(process)
        return process.start(wait=wait)

    def running(self, role):
        """The live processes of one role: "extender", "scheduler" or "controller-manager"."""
        return [each for each in self.processes if each.running and each.log_path.stem.endswith(role)]

    def path(self, name):
        return self.directory / f"{next(self._serial)}-{name}"

    def write(self, name, content):
        path = self.path(f"{name}.yaml")
        path.write_text(yaml.safe_dump(content))
        return path
