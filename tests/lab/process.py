"""A server run as a child process, with its output in a log file."""

import collections
import contextlib
import random
import signal
import socket
import subprocess

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.lab.waiting import wait_for

# Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
_PORTS = range(15000, 32000)
_claims = collections.deque()
_MAX_CLAIMS = 200


def free_port():
    """A loopback TCP port. Holding the UDP port of that number keeps other test workers off it."""
    while True:
        address = ("127.0.0.1", random.SystemRandom().choice(_PORTS))
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as trial:
                trial.bind(address)
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MAX_CLAIMS:
            _claims.popleft().close()
        return address[1]


class Process:
    """`url` is where the server answers `ready_path` and /metrics; `ca`, if given, verifies it."""

    def __init__(self, command, log_path, url, *, ready_path="/readyz", ca=None, headers=None):
        self.command = [str(part) for part in command]
        self.log_path = log_path
        self.url = url
        self._ready_path = ready_path
        trust = {"ca_certs": str(ca)} if ca else {"cert_reqs": "CERT_NONE"}
        self._http = urllib3.PoolManager(**trust, headers=headers, retries=False, timeout=30)
        self._child = None

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def start(self, *, wait=True):
        """Start, or start again on the same ports after `kill` or `terminate`."""
        assert not self.running
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self):
        wait_for(lambda: self.ready() or not self.running, f"{self.log_path.stem} to be ready", timeout=90)
        assert self.running, f"{self.log_path.stem} exited {self._child.returncode}:\n{self.tail()}"

    def ready(self):
        return self.status(self._ready_path) == 200

    def status(self, path):
        """The HTTP status of a GET, or None if nothing answers."""
        try:
            return self._http.request("GET", self.url + path).status
        except urllib3.exceptions.HTTPError:
            return None

    def post(self, path, body):
        return self._http.request("POST", self.url + path, json=body).json()

    def kill(self):
        """kill -9."""
        if self._child is not None:
            self._child.kill()
            self._child.wait()
        self._http.clear()

    def terminate(self, timeout=20):
        """SIGTERM; returns the exit status."""
        self.send_sigterm()
        return self.wait(timeout)

    def send_sigterm(self):
        self._child.terminate()

    def wait(self, timeout=20):
        """The exit status."""
        return self._child.wait(timeout)

    @contextlib.contextmanager
    def suspended(self):
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    def restart(self, *, wait=True):
        self.kill()
        return self.start(wait=wait)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def tail(self, lines=40):
        return "\n".join(line[:400] for line in self.log().splitlines()[-lines:])

    def metrics(self):
        """The text of /metrics."""
        reply = self._http.request("GET", self.url + "/metrics")
        assert reply.status == 200, reply.data
        return reply.data.decode()

    def metric(self, name, **labels):
        """The sum of the samples with this full name and at least these labels; 0 if there are none."""
        return sum(each.value for each in self._samples(name) if labels.items() <= each.labels.items())

    def metrics_by(self, name, label):
        """The same for each value of one label, all read at one moment."""
        sums = collections.Counter()
        for each in self._samples(name):
            sums[each.labels[label]] += each.value
        return sums

    def _samples(self, name):
        # Kubernetes components export thousands of lines, which take long to parse.
        text = "\n".join(line for line in self.metrics().splitlines() if line.startswith(name))
        families = text_string_to_metric_families(text)
        return [each for family in families for each in family.samples if each.name == name]
