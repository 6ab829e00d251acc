"""One keep-alive HTTP connection on a bare socket.

An HTTP library would add as much to each round trip as the server takes, and hide the differences.
"""

import re
import socket
from time import perf_counter
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from extender.util.codec import NotJson, loads
from extender.util.errors import BadInput
from extender.util.text import quoted

TIMEOUT_SECONDS = 30.0
MAX_HEAD_BYTES, MAX_REPLY_BYTES = 2**16, 2**26

_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,12})\b", re.IGNORECASE)
_PHASE = re.compile(rb"\b(decode|judge|encode);dur=(\d+(?:\.\d+)?)")


class Reply(NamedTuple):
    seconds: float
    """From sending the first byte to receiving the last."""
    head: bytes
    body: bytes

    @property
    def document(self) -> Any:
        try:
            return loads(self.body)
        except NotJson as error:
            raise BadInput(f"the server's reply is not JSON: {quoted(self.body)}") from error

    @property
    def error(self) -> str:
        document = self.document
        return str(document.get("Error") or "") if isinstance(document, dict) else ""

    @property
    def phases(self) -> dict[str, float]:
        """Seconds, from Server-Timing."""
        return {name.decode(): float(duration) / 1e3 for name, duration in _PHASE.findall(self.head)}


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url
        try:
            parts = urlsplit(url)
            address = (parts.hostname, parts.port or 80)
        except ValueError as error:
            raise BadInput(f"{quoted(url)} is not a URL: {error}") from error
        if parts.scheme != "http" or not parts.hostname or parts.username or not url.isascii():
            raise BadInput(f"{quoted(url)} is not a plain HTTP address, such as http://127.0.0.1:8888")
        self._prefix, self._host = parts.path.rstrip("/"), parts.netloc
        try:
            self._socket = socket.create_connection(address, TIMEOUT_SECONDS)
        except (OSError, UnicodeError) as error:
            raise BadInput(f"cannot reach {url}: {error}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def post(self, verb: str, body: bytes) -> Reply:
        request = (
            f"POST {self._prefix}/{verb} HTTP/1.1\r\nHost: {self._host}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body
        try:
            started = perf_counter()
            self._socket.sendall(request)
            head, parts = self._receive()
            seconds = perf_counter() - started
        except OSError as error:
            raise BadInput(f"{self.url} did not answer {verb}: {error}") from error
        reply, status = Reply(seconds, head, b"".join(parts)), _STATUS.match(head)
        if not status or status[1] != b"200":
            first_line = head.partition(b"\r\n")[0].decode(errors="replace")
            said = reply.body.decode(errors="replace")
            raise BadInput(f"{self.url} answered {verb} with {quoted(first_line)}: {quoted(said, 200)}")
        return reply

    def _receive(self) -> tuple[bytes, list[bytes]]:
        data = self._more()
        while b"\r\n\r\n" not in data and len(data) < MAX_HEAD_BYTES:
            data += self._more()
        head, _, first = data.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not length or int(length[1]) > MAX_REPLY_BYTES:
            raise ConnectionError("the reply is not HTTP with a usable Content-Length")
        parts, missing = [first], int(length[1]) - len(first)
        while missing > 0:
            parts.append(self._more())
            missing -= len(parts[-1])
        return head, parts

    def _more(self) -> bytes:
        if data := self._socket.recv(2**16):
            return data
        raise ConnectionError("the server closed the connection")
