"""The lease file: who runs on a device, who has reserved it, and who waits for it.

Times are the device's own uptime, so no host's clock matters.
"""

import getpass
import json
import os
import socket
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import FarmFault
from pytest_npu.devices.systems.base import LeaseView

FORMAT_VERSION = 1

_CI_JOB_VARIABLES = ("CI_JOB_URL", "BUILD_URL", "BUILDKITE_JOB_ID", "GITHUB_RUN_ID")


@dataclass(frozen=True)
class Claim:
    token: str
    holder: str
    run: str = ""  # shared by the workers of one run
    renewed: float = 0.0
    expires: float = 0.0

    def lasting(self, seconds: float, uptime: float) -> "Claim":
        return replace(self, renewed=uptime, expires=uptime + seconds)


@dataclass(frozen=True)
class Claims:
    active: Claim | None = None
    reserved: Claim | None = None  # by `pytest-npu hold`
    waiting: tuple[Claim, ...] = ()  # first come, first served
    boot_id: str = ""
    version: int = FORMAT_VERSION

    def live(self, view: LeaseView) -> "Claims":
        """Without the claims that have run out, or that were made before a reboot."""
        same_boot = self.boot_id == view.boot_id
        kept = self.keeping(lambda c: same_boot and c.renewed - 1 <= view.uptime < c.expires)
        return replace(kept, boot_id=view.boot_id)

    def keeping(self, wanted: Callable[[Claim], bool]) -> "Claims":
        return replace(
            self,
            active=self.active if self.active and wanted(self.active) else None,
            reserved=self.reserved if self.reserved and wanted(self.reserved) else None,
            waiting=tuple(filter(wanted, self.waiting)),
        )

    def blocker(self, claim: Claim) -> Claim | None:
        """Who must finish before `claim` can have the device."""
        if self.active:
            return self.active
        if self.reserved:
            return self.reserved if self.reserved.holder != claim.holder else None
        first = self.waiting[0] if self.waiting else None
        return first if first and first.token != claim.token else None

    def encode(self) -> str | None:
        if not (self.active or self.reserved or self.waiting):
            return None
        return json.dumps(asdict(self), separators=(",", ":"))


_CLAIMS = TypeAdapter(Claims)


def decode(text: str | None) -> Claims:
    try:
        fields = json.loads(text or "{}")
        if isinstance(fields, dict) and fields.get("version", 1) > FORMAT_VERSION:
            raise FarmFault(
                Cause.NO_DEVICE,
                "a newer pytest-npu holds the device",
                fix="Upgrade pytest-npu on this host.",
            )
        return _CLAIMS.validate_python(fields)
    except (ValueError, TypeError):
        return Claims()  # torn by a power cut: its writer is gone


def this_holder() -> str:
    job = next((os.environ[name] for name in _CI_JOB_VARIABLES if os.environ.get(name)), None)
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "someone"
    return f"{user}@{socket.gethostname()}" + (f", CI job {job}" if job else "")
