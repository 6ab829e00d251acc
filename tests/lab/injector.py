"""A mutating webhook that gives pods a sidecar, as a service mesh does."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.objects import IMAGE, manifest, pod, selector
from tests.lab.waiting import wait_for

KIND = "MutatingWebhookConfiguration"


@contextlib.contextmanager
def injecting(plane, labels, cpu):
    """The pods with these labels get a container that requests `cpu`."""
    sidecar = {"name": "proxy", "image": IMAGE, "resources": {"requests": {"cpu": cpu}}}
    patch = json.dumps([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]).encode()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            verdict = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
            review["response"] = {"uid": review.pop("request")["uid"], **verdict}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body := json.dumps(review).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def injects():
        return len(plane.api.create(pod("trial", labels), dryRun="All")["spec"]["containers"]) > 1

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.cert, plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        hook = {
            "name": "mesh.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(plane.ca.read_bytes()).decode(),
            },
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "objectSelector": selector(labels),
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        }
        plane.api.create(manifest("admissionregistration.k8s.io/v1", KIND, "mesh", webhooks=[hook]))
        try:
            wait_for(injects)
            yield
        finally:
            plane.api.delete(KIND, "mesh")
            wait_for(lambda: not injects())
            server.shutdown()
