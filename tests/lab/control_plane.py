"""etcd and kube-apiserver on free loopback ports."""

import base64
import itertools
import secrets

import trustme
import yaml

from tests.lab.api import Api
from tests.lab.binaries import DEFAULT_VERSION, binary
from tests.lab.process import Process, free_port
from tests.lab.waiting import wait_for

ETCD_QUOTA_BYTES = 8 << 30  # room for the benchmarks' 150,000 pods


class ControlPlane:
    """A context manager. `apiserver.restart()` keeps the address and the data."""

    def __init__(self, directory, version=DEFAULT_VERSION, *, flags=()):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.version = version
        self.token = secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{free_port()}"
        # One certificate for 127.0.0.1 serves every component, and any proxy that a test puts between.
        self.ca, self.cert, self.key = (directory / name for name in ("ca.crt", "tls.crt", "tls.key"))
        self._authority = trustme.CA()
        self._write_certificates()
        self._kubeconfigs = itertools.count()
        self.etcd = self._etcd()
        self.apiserver = self._apiserver(flags)
        self.api = self.client(self.token)

    def __enter__(self):
        try:
            self.etcd.start()
            self.apiserver.start()
            wait_for(lambda: self.api.find("Namespace", "default"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.apiserver.kill()
        self.etcd.kill()

    def client(self, token):
        return Api(self.url, token=token, ca_certs=str(self.ca))

    def kubeconfig(self, *, token=None, user=None, server=None, namespace=None):
        """Write a new kubeconfig and return its path: for a token, a user name, or else the administrator."""
        credentials = self._client_certificate(user) if user else {"token": token or self.token}
        cluster = {
            "server": server or self.url,
            "certificate-authority-data": _embedded(self._authority.cert_pem),
        }
        context = {"cluster": "lab", "user": "lab"} | ({"namespace": namespace} if namespace else {})
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": credentials}],
            "contexts": [{"name": "lab", "context": context}],
            "current-context": "lab",
        }
        path = self.directory / f"kubeconfig-{next(self._kubeconfigs)}.yaml"
        path.write_text(yaml.safe_dump(content))
        return path

    def component(self, name, log_path, flags, *, url=None, **options):
        """A Kubernetes server of this release that listens on loopback; not yet started."""
        url = url or f"https://127.0.0.1:{free_port()}"
        command = [binary(name, self.version), *flags, *self.serving_flags(url.rpartition(":")[2])]
        return Process(command, log_path, url, ca=self.ca, **options)

    def serving_flags(self, port):
        return [
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={self.cert}",
            f"--tls-private-key-file={self.key}",
        ]

    def _client_certificate(self, user):
        issued = self._authority.issue_cert("client.invalid", common_name=user)
        parts = {"certificate": issued.cert_chain_pems[0], "key": issued.private_key_pem}
        return {f"client-{name}-data": _embedded(pem) for name, pem in parts.items()}

    def _write_certificates(self):
        issued = self._authority.issue_cert("127.0.0.1", "localhost")
        self._authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)

    def _etcd(self):
        url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [
            binary("etcd"),
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={ETCD_QUOTA_BYTES}",
            "--unsafe-no-fsync",
        ]
        return Process(command, self.directory / "etcd.log", url, ready_path="/health")

    def _apiserver(self, extra_flags):
        tokens = self.directory / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        flags = [
            f"--etcd-servers={self.etcd.url}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--client-ca-file={self.ca}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            # Each of these waits for a controller or a kubelet that the lab does not run.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            "--enable-admission-plugins=PodNodeSelector",
            *extra_flags,
        ]
        headers = {"Authorization": f"Bearer {self.token}"}
        log_path = self.directory / "kube-apiserver.log"
        return self.component("kube-apiserver", log_path, flags, url=self.url, headers=headers)


def _embedded(pem):
    return base64.b64encode(pem.bytes()).decode()
