"""Certificates that a test makes for itself, with the openssl program."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    certificate: Path
    key: Path

    @property
    def toml(self):
        return f'certificate = "{self.certificate}"\nkey = "{self.key}"\n'


class Authority:
    def __init__(self, directory, name="authority"):
        self._directory = directory
        self._own = self._make(name)
        self.file = self._own.certificate

    def issue(self, name):
        """An identity with that common name, which is also valid for localhost and 127.0.0.1."""
        return self._make(
            name,
            *("-CA", self._own.certificate, "-CAkey", self._own.key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"),
        )

    def _make(self, name, *arguments):
        identity = Identity(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        command = ["openssl", "req", "-x509", "-noenc", "-days", "1", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-out", identity.certificate, "-keyout", identity.key, *arguments]
        subprocess.run(command, check=True, capture_output=True)
        return identity
