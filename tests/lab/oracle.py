"""What the stock kube-scheduler thinks of a pod, learnt without letting it change the cluster."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab import scheduler_config
from tests.lab.waiting import wait_for

_SCORED = re.compile(
    r'"Plugin scored node for pod".* pod="\w+/(\S+)" plugin="(\w+)" node="(\S+)" score=(\d+)'
)


class Oracle:
    """A context manager. Start it once the nodes and namespaces exist, so that its cache has them.

    A spy extender sees the nodes that stock accepts, and refuses every bind.
    """

    def __init__(self, lab, plugin_config=(), flags=()):
        self._flags = flags
        self._plugin_config = list(plugin_config)
        self._lab = lab
        self._offered = {}
        self._scoring = set()

    def __enter__(self):
        answer = self._answer

        class Spy(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(answer(self.path, request)).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Spy)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{self._server.server_port}"
        spy = {"urlPrefix": url, "filterVerb": "filter", "bindVerb": "bind", "nodeCacheCapable": True}
        config = scheduler_config.stock(spy, disabled=["DefaultPreemption"])
        config["profiles"][0]["pluginConfig"] = self._plugin_config
        self._scheduler = self._lab.scheduler(config, flags=["--vmodule=schedule_one=10", *self._flags])
        return self

    def __exit__(self, *_):
        self._scheduler.kill()
        self._server.shutdown()
        self._server.server_close()

    def feasible(self, stored):
        """The nodes that stock accepts for a pod that has been created."""
        metadata = stored["metadata"]
        wait_for(lambda: self._lab.api.why_pending(metadata["name"], metadata["namespace"]))
        return sorted(self._offered.get(metadata["name"], ()))

    def offered(self, name):
        """The same for a pod that fits somewhere, but whose status cannot be written."""
        return sorted(wait_for(lambda: self._offered.get(name)))

    def scores(self, manifest):
        """Weighted, by plugin and node. Creates the pod, then deletes it."""
        name, namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        self._scoring.add(name)
        self.feasible(self._lab.api.create(manifest))
        self._lab.api.delete("Pod", name, namespace)
        scores = {}
        for pod, plugin, node, score in _SCORED.findall(self._scheduler.log()):
            if pod == name:
                scores.setdefault(plugin, {})[node] = int(score)
        return scores

    def _answer(self, verb, request):
        if verb == "/bind":
            return {"Error": "only asking"}
        name, names = request["Pod"]["metadata"]["name"], request["NodeNames"]
        self._offered.setdefault(name, names)
        if name in self._scoring:
            self._scoring.discard(name)  # once only: while a pod is assumed, it counts against others
            return {"NodeNames": names}
        return {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(names, "only asking")}
