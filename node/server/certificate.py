"""TLS for tenants: the user's certificate, or a self-signed one that lasts across restarts."""

import ipaddress
import socket
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec

from lanes.system.files import write_private
from node.common.settings import Settings
from node.peers.interfaces import own_addresses
from protocol.errors import MemlaneError

LIFETIME = timedelta(days=3650)


class Tls(NamedTuple):
    context: ssl.SSLContext
    certificate: Path
    fingerprint: str  # as `openssl x509 -fingerprint -sha256` prints it


def tenant_tls(home: Path, settings: Settings, listen_host: str) -> Tls:
    if settings.tenant_certificate or settings.tenant_key:
        certificate = home / Path(settings.tenant_certificate or settings.tenant_key).expanduser()
        key = home / Path(settings.tenant_key or certificate).expanduser()
    else:
        certificate, key = home / "tenant-certificate.pem", home / "tenant-key.pem"
        if not (certificate.exists() and key.exists()):
            _sign_own(certificate, key, listen_host)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # else OpenSSL would prompt for one
        leaf = x509.load_pem_x509_certificate(certificate.read_bytes())
    except (OSError, ValueError):
        raise MemlaneError(
            f"cannot serve tenants with {certificate} and {key}: tenant_certificate and "
            "tenant_key must name a PEM certificate and its unencrypted key"
        ) from None
    return Tls(context, certificate, leaf.fingerprint(hashes.SHA256()).hex(":").upper())


def _sign_own(certificate: Path, key_file: Path, listen_host: str) -> None:
    """It is no authority, so a tenant who trusts it trusts it for these names alone."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "memlane")])
    public, start = key.public_key(), now - timedelta(days=1)
    signed = (
        x509.CertificateBuilder(
            name, name, public, x509.random_serial_number(), start, now + LIFETIME
        )
        .add_extension(x509.SubjectAlternativeName(_names(listen_host)), False)
        .add_extension(x509.BasicConstraints(False, None), True)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    certificate.unlink(
        missing_ok=True
    )  # a crash must not leave it beside a key that is not its own
    write_private(key_file, secret)
    write_private(certificate, signed.public_bytes(forms.Encoding.PEM))


def _names(listen_host: str) -> list[x509.GeneralName]:
    machine = socket.gethostname()
    hosts = [machine, f"{machine.partition('.')[0]}.local", "localhost", "127.0.0.1", "::1"]
    own = [str(address.ip) for address in own_addresses(listen_host)]
    names: list[x509.GeneralName] = []
    for host in dict.fromkeys(filter(None, [*hosts, listen_host, *own])):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(host)))
        except ValueError:
            names += [x509.DNSName(host)] if host.isascii() else []
    return names
