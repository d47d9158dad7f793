"""A certificate authority and a loopback certificate, made with the openssl command."""

import shutil
import subprocess

from ngg_stream.demo.processes import LOOPBACK
from ngg_stream.errors import UsageError


class Certificates:
    """`certificate` and `key` serve a server and a client alike; `keystore` holds both."""

    def __init__(self, folder):
        if not shutil.which("openssl"):
            raise UsageError("no openssl on PATH")
        self.authority, authority_key = folder / "ca.pem", folder / "ca.key"
        self.certificate, self.key = folder / "own.pem", folder / "own.key"
        self.keystore = folder / "keystore.pem"
        _issue("authority", self.authority, authority_key, "-addext", "keyUsage=keyCertSign")
        _issue(
            *("loopback", self.certificate, self.key),
            *("-CA", self.authority, "-CAkey", authority_key),
            *("-addext", f"subjectAltName=IP:{LOOPBACK}", "-addext", "basicConstraints=CA:FALSE"),
        )
        self.keystore.write_text(self.key.read_text() + self.certificate.read_text())


def _issue(subject, certificate, key, *options):
    command = [
        *("openssl", "req", "-x509", "-days", "1", "-nodes", "-subj", f"/CN={subject}"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-out", certificate, "-keyout", key, *options),
    ]
    subprocess.run(command, check=True, capture_output=True)
