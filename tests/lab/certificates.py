"""Certificates for the extender's TLS listener and its clients."""

import trustme


class Authority:
    """A new CA, and one certificate from it that suits a server on 127.0.0.1 or a client."""

    def __init__(self, directory):
        directory.mkdir()
        self.ca, self.cert, self.key = (directory / name for name in ("ca.crt", "tls.crt", "tls.key"))
        self.rotate()

    def rotate(self):
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)
