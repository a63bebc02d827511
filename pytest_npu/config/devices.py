"""devices.yaml."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from pytest_npu.config import quantities
from pytest_npu.config.document import Section, load
from pytest_npu.config.nodes import Text
from pytest_npu.config.path_types import TypedPath
from pytest_npu.config.paths import expand, host_command, host_path
from pytest_npu.config.selectors import SOC_SCHEMA
from pytest_npu.config.values import (
    Duration,
    Flag,
    Many,
    Name,
    Placed,
    Reason,
    Size,
    Some,
    Wait,
    named_entries,
    numeric,
    scalar,
)
from pytest_npu.core.farm import DeviceSpec, Farm, LeaseTerms, Ready, SshAddress
from pytest_npu.core.socs import Soc, find_soc

_HOST_AND_PORT = r"(?:\[(?P<ipv6>[^\s\[\]]+)\]|(?P<host>[^\s:@/\[\]]+))(?::(?P<port>[0-9]{1,5}))?"
_HIGHEST_PORT = 65535


def _address(pattern: str, text: str, example: str) -> re.Match[str]:
    match = re.fullmatch(pattern, text.strip())
    if not match or not 0 < int(match["port"] or 1) <= _HIGHEST_PORT or match[0].isdigit():
        raise ValueError(f"expected {example}, not {text!r}")
    return match


def _adb_server(text: str) -> str:
    address = _address(_HOST_AND_PORT, text, "`local`, HOST or HOST:PORT")[0]
    return "local" if address.casefold() == "local" else address


def _ssh_address(text: str) -> SshAddress:
    # A Windows account may itself hold an @ or a backslash.
    pattern = rf"(?:ssh://)?(?:(?P<user>.+)@)?(?:{_HOST_AND_PORT}|(?P<bare>[0-9a-fA-F:]+))"
    match = _address(pattern, text, "[USER@]HOST[:PORT]")
    port = int(match["port"]) if match["port"] else None
    return SshAddress(match["host"] or match["ipv6"] or match["bare"], port, match["user"])


class ReadyEntry(Section):
    """What must hold before each benchmark repeat."""

    battery_min: Annotated[float, numeric(quantities.per_cent, least=0, most=100)] | None = None
    """Per cent."""
    temp_max_c: Annotated[float, numeric(quantities.celsius)] | None = None
    """Skin temperature."""
    thermal_status_max: Annotated[int, numeric(quantities.integer, least=0, most=6)] = 0
    """Android's thermal status: 0 is none, 6 is shutdown."""
    wait: Wait = Ready.wait
    """How long to wait for it."""


class LeaseEntry(Section):
    wait: Wait = LeaseTerms.wait
    """How long to wait for a device that another job holds."""
    expires: Duration = LeaseTerms.expires
    """How soon the device of a dead job is free again."""


class SshEntry(Section):
    """What is left out comes from ~/.ssh/config."""

    shorthand = "host"

    host: Annotated[SshAddress, scalar(_ssh_address)]
    """[USER@]HOST[:PORT]."""
    port: Annotated[int, numeric(quantities.integer, least=1, most=_HIGHEST_PORT)] | None = None
    user: Name | None = None
    key: TypedPath | None = None
    """A private key file."""
    known_hosts: TypedPath | None = None

    def address(self) -> SshAddress:
        return SshAddress(
            host=self.host.host,
            port=self.port or self.host.port,
            user=str(self.user) if self.user else self.host.user,
            key=host_path(self.key) if self.key else None,
            known_hosts=host_path(self.known_hosts) if self.known_hosts else None,
        )


class DeviceEntry(Section):
    adb: Name | None = None
    """A serial number, or HOST:PORT."""
    ssh: SshEntry | None = None
    soc: Annotated[Soc, scalar(find_soc, SOC_SCHEMA)] | None = None
    """An error if the device reports another."""
    tags: Many[Name] = ()
    """What a case's `device:` can ask for."""
    ready: ReadyEntry | None = None
    recover: Some[Placed] | None = None
    """A command for the host to run when the device is lost."""
    store_max: Size | None = None
    """The most that our files may take on the device."""
    quarantine: Reason | None = None
    """Why the device is not to be used."""
    workdir: TypedPath | None = None
    """Our folder on the device."""
    powershell: TypedPath | None = None
    """The PowerShell to use on a Windows device."""

    def spec(self, name: Text, farm_ready: Ready) -> DeviceSpec:
        if (self.adb is None) == (self.ssh is None):
            raise name.place.error(f"the device {name!r} needs either `adb` or `ssh`")
        if self.powershell and self.adb:
            raise self.at("powershell").error("`powershell` is for a device with `ssh`")
        return DeviceSpec(
            name=str(name),
            adb=str(self.adb) if self.adb else None,
            ssh=self.ssh.address() if self.ssh else None,
            soc=self.soc,
            tags=frozenset(map(str, self.tags)),
            ready=replace(farm_ready, **self.ready.given()) if self.ready else farm_ready,
            recover=host_command(self.recover) if self.recover else (),
            store_max=self.store_max,
            quarantine=self.quarantine,
            workdir=expand(self.workdir) if self.workdir else None,
            powershell=expand(self.powershell) if self.powershell else None,
            where=name.place.where,
        )


_Devices = Annotated[dict[Name, DeviceEntry], BeforeValidator(named_entries)]


class DevicesFile(Section):
    """The devices that pytest-npu may use."""

    adb_servers: Many[Annotated[str, scalar(_adb_server)]] = Farm.adb_servers
    """`local`, or HOST:PORT; [] for none."""
    devices: _Devices = Field(default_factory=dict)
    discover: Flag | None = None
    """Also use phones that are not listed. Default: only if none is listed."""
    ready: ReadyEntry | None = None
    lease: LeaseEntry | None = None


def load_farm(path: Path | None) -> Farm:
    if path is None:
        return Farm()
    file = load(path, DevicesFile)
    ready = Ready(**file.ready.given()) if file.ready else Ready()
    devices = tuple(entry.spec(name, ready) for name, entry in file.devices.items())
    serials: dict[str, Text] = {}
    for name, entry in file.devices.items():
        if entry.adb and (first := serials.setdefault(entry.adb, name)) is not name:
            raise entry.adb.place.error(f"{entry.adb!r} is already the device {first!r}")
    return Farm(
        file=path,
        adb_servers=tuple(dict.fromkeys(file.adb_servers)),
        devices=devices,
        discover=not devices if file.discover is None else file.discover,
        ready=ready,
        lease=LeaseTerms(**file.lease.given()) if file.lease else LeaseTerms(),
    )
