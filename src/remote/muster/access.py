"""What a process needs to reach a scheduler: its addresses and the launch's secrets.

A run folder on the site and a connection folder on a laptop hold the same files.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from muster import reach

CONTACT_FILE = "scheduler.json"


@dataclass(frozen=True)
class Access:
    folder: Path
    protocol: str
    port: int
    http_port: int | None
    """None for a tunnel, whose one address needs no search."""
    addresses: list[dict[str, str]]

    @classmethod
    def read(cls, folder: Path) -> Access | None:
        """Returns None until the scheduler has published its addresses."""
        try:
            contact = json.loads((folder / CONTACT_FILE).read_text())
        except FileNotFoundError:
            return None
        return cls(folder, contact["protocol"], contact["port"], contact["httpPort"], contact["addresses"])

    def locate(self, interface: str | None = None) -> str | None:
        """Returns a Dask address that works from this host, on `interface` if possible."""
        hosts = [entry["host"] for entry in sorted(self.addresses, key=lambda entry: entry["interface"] != interface)]
        host = hosts[0] if self.http_port is None else reach.locate(hosts, self.http_port, read_token(self.folder))
        return host and f"{self.protocol}://{host}:{self.port}"


def read_token(folder: Path) -> str:
    return (folder / "token").read_text().strip()


def tls_files(folder: Path) -> tuple[str, str]:
    """The certificate, which is its own authority, and its key."""
    return str(folder / "tls.crt"), str(folder / "tls.key")
