"""The TLS settings for reaching the API server. No key is ever written to a file."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from extender.util.errors import BadInput


class _Context(ssl.SSLContext):
    """Carries `tls-server-name`, because the SOCKS connector ignores the name that a request gives."""

    server_name: str | None = None

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


@lru_cache(maxsize=1)
def client_context(
    ca: bytes | None, cert: bytes | None, key: bytes | None, *, server_name: str | None, verify: bool
) -> ssl.SSLContext:
    """Takes PEM. The same object until an argument changes, because connections are pooled by context."""
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = server_name
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate CA that it is given
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif ca is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            raise BadInput("its certificate-authority has no certificate in PEM") from error
    if cert is not None:
        try:
            with _readable(cert) as cert_path, _readable(key or b"") as key_path:
                context.load_cert_chain(cert_path, key_path, password="")  # fail rather than prompt
        except OSError as error:
            raise BadInput(
                f"its client certificate and key are not a matching pair in PEM: {error}"
            ) from error
    return context


@contextmanager
def _readable(content: bytes) -> Iterator[str]:
    """The path of a pipe. OpenSSL takes only a path, and a temporary file would outlive a killed process."""
    read_end, write_end = os.pipe()
    with open(read_end, "rb"):
        with open(write_end, "wb", buffering=0) as pipe:
            os.set_blocking(write_end, False)
            if (pipe.write(content) or 0) < len(content):
                raise BadInput("its client certificate or key is too large")
        yield f"/dev/fd/{read_end}"
