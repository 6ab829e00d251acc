"""TLS that demands a client certificate, and follows its files when they are rotated."""

import logging
import ssl
from pathlib import Path

from extender.util.errors import BadInput

log = logging.getLogger(__name__)


class RotatingTls:
    def __init__(self, cert: Path, key: Path, client_ca: Path) -> None:
        self._files = (cert, key, client_ca)
        try:
            self._contents = self._read()
            self._current = self._load()
        except OSError as error:
            raise BadInput(f"cannot load TLS files {cert}, {key} and {client_ca}: {error}") from error
        self.context = self._load()
        # OpenSSL calls this in every handshake, with or without a server name.
        self.context.sni_callback = self._on_handshake

    def _read(self) -> list[bytes]:
        return [path.read_bytes() for path in self._files]

    def _load(self) -> ssl.SSLContext:
        cert, key, client_ca = self._files
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        # A resumed session would skip the check against a rotated CA, and only in TLS 1.3
        # does Python let us turn resumption off.
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.num_tickets = 0
        context.load_cert_chain(cert, key, password="")  # fail rather than prompt
        context.load_verify_locations(client_ca)
        return context

    def _on_handshake(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        try:
            if (contents := self._read()) != self._contents:
                self._contents = contents
                self._current = self._load()
                log.info("reloaded the TLS certificates")
        except OSError as error:
            log.warning("keeping the earlier TLS certificates: %s", error)
        connection.context = self._current
