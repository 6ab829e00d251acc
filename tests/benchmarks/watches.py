"""Watches that note when each change arrived. They share the contestants' cores, so they decode little."""

import contextlib
import http.client
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import msgspec


class Part(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class Metadata(Part):
    name: str = ""
    uid: str = ""
    resource_version: str = ""


class Spec(Part):
    node_name: str = ""


class Condition(Part):
    type: str
    status: str


class Status(Part):
    conditions: tuple[Condition, ...] = ()


class Object(Part):
    """What is read of a pod, an Event or an error."""

    metadata: Metadata
    spec: Spec = Spec()
    status: Status | str = Status()
    involved_object: Metadata = Metadata()
    reason: str = ""
    message: str = ""


class Change(Part):
    type: str
    object: Object


_decode_lines = msgspec.json.Decoder(Change).decode_lines


def current_version(api):
    """One etcd counts the versions of every kind."""
    return api.request("GET", "/api/v1/namespaces", limit=1)["metadata"]["resourceVersion"]


@contextlib.contextmanager
def watching(plane, plural, version, receive, **query):
    """Calls `receive(arrival time, object)` in another thread, for each change after `version`."""
    trust, ended, sockets = ssl.create_default_context(cafile=plane.ca), threading.Event(), []

    def open_watch(since):
        connection = http.client.HTTPSConnection(urlsplit(plane.url).netloc, context=trust)
        path = f"/api/v1/{plural}?{urlencode({'watch': 'true', 'resourceVersion': since, **query})}"
        connection.request("GET", path, headers={"Authorization": f"Bearer {plane.token}"})
        sockets.append(connection.sock)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        return reply

    def follow(reply, since):
        while not ended.is_set():
            for now, change in _changes(reply):
                assert change.type != "ERROR", change.object.message
                since = change.object.metadata.resource_version
                receive(now, change.object)
            if not ended.is_set():  # the API server ends a watch that falls a little behind
                reply = open_watch(since)

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(follow, open_watch(version), version)
        try:
            yield
        finally:
            ended.set()
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sockets[-1], socket.SHUT_RDWR)  # beneath TLS, which the reader is in
            following.result()


def _changes(reply):
    rest = b""
    with reply, contextlib.suppress(OSError, http.client.IncompleteRead):
        while data := reply.read1(1 << 16):
            now = time.monotonic()
            lines, _, rest = (rest + data).rpartition(b"\n")
            for change in _decode_lines(lines):
                yield now, change


class PodLog:
    """By UID: when each pod was first seen and first seen bound, and its latest state."""

    def __init__(self):
        self.seen, self.bound, self.latest = {}, {}, {}
        self._wanted, self._reached = 0, threading.Event()

    def receive(self, now, pod):
        uid = pod.metadata.uid
        self.latest[uid] = pod
        self.seen.setdefault(uid, now)
        if pod.spec.node_name and uid not in self.bound:
            self.bound[uid] = now
            if len(self.bound) >= self._wanted:
                self._reached.set()

    def wait_until_bound(self, count, seconds):
        """Whether that many were bound in time."""
        self._wanted = count
        self._reached.clear()
        return len(self.bound) >= count or self._reached.wait(seconds)

    def waits(self):
        """Seconds from creation to binding. A pod that is still pending counts with its wait so far."""
        now = time.monotonic()
        return [self.bound.get(uid, now) - seen for uid, seen in self.seen.copy().items()]


@contextlib.contextmanager
def pod_log(plane, **query):
    """From now on."""
    log = PodLog()
    with watching(plane, "pods", current_version(plane.api), log.receive, **query):
        yield log
