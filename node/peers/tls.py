"""TLS 1.3. No authority vouches for a certificate: the protocol binds to it instead."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Certificate(NamedTuple):
    context: ssl.SSLContext
    der: bytes


def new_certificate() -> Certificate:
    """It names nobody, and whatever is not random in it is the same for every node."""
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, os.urandom(8).hex())])
    start, end = datetime(2020, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    certificate = builder.sign(key, None)
    pem = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    with _as_path(certificate.public_bytes(forms.Encoding.PEM)) as chain, _as_path(pem) as secret:
        context.load_cert_chain(chain, secret)
    return Certificate(context, certificate.public_bytes(forms.Encoding.DER))


@contextmanager
def _as_path(data: bytes) -> Iterator[Path]:
    """The ssl module reads only paths. A pipe keeps the key off the disk, which may be full."""
    if os.name == "posix":
        reading, writing = os.pipe()
        with open(reading, "rb"):
            with open(writing, "wb") as pipe:
                pipe.write(data)
            yield Path(f"/dev/fd/{reading}")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "tls.pem").write_bytes(data)
            yield Path(scratch, "tls.pem")


@cache
def client_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
