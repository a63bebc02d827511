"""pytest-npu devices"""

import argparse
from collections.abc import Callable
from functools import partial

from pytest_npu.cli.common import add_json_option, print_json, print_table, project_of
from pytest_npu.config.devices import load_farm
from pytest_npu.core.errors import NpuError
from pytest_npu.core.units import format_size
from pytest_npu.devices.device import Device
from pytest_npu.devices.discovery import discover, side_by_side
from pytest_npu.devices.lease import current_claims

EXAMPLE = "pytest-npu devices --json"

_PATIENCE = 15.0
_COLUMNS = ("name", "os", "soc", "arch", "state", "holder", "temperature_c", "battery", "free")

Row = dict[str, object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    devices = discover(load_farm(project_of(args).devices))
    jobs: list[Callable[[], Row]] = [partial(_condition, device) for device in devices]
    rows = [
        _row(device)
        | ({"state": "unreachable", "reason": str(now)} if isinstance(now, NpuError) else now)
        for device, now in zip(devices, side_by_side(jobs, _PATIENCE), strict=True)
    ]
    if args.json:
        print_json(rows)
    elif rows:
        for row in rows:
            free = row["free_bytes"]
            row["free"] = format_size(free) if isinstance(free, int) else None
        print_table(rows, (*_COLUMNS, "reason"))
    else:
        print("No device was seen. Connect a phone, or list devices in devices.yaml.")
    return 0


def _row(device: Device) -> Row:
    spec, facts, soc = device.spec, device.facts, device.soc
    return {
        "name": device.name,
        "serial": spec.adb or (spec.ssh.host if spec.ssh else None),
        "os": facts.os if facts else "android" if spec.adb else None,
        "soc": soc.part if soc else None,
        "target": device.target.id if device.target else None,
        "arch": f"v{soc.arch}" if soc else None,
        "product": facts.product if facts else None,
        "ram_bytes": facts.ram_bytes if facts else None,
        "tags": sorted(spec.tags),
        "state": device.state,
        "reason": device.reason or None,
    } | dict.fromkeys(("holder", "temperature_c", "battery", "free_bytes"))


def _condition(device: Device) -> Row:
    if device.state != "ready":
        return {}
    try:
        claims, health = current_claims(device.system), device.system.health()
        holder = claims.active or claims.reserved
        return {
            "state": "leased" if holder else "ready",
            "holder": holder.holder if holder else None,
            "temperature_c": health.temperature_c,
            "battery": health.battery,
            "free_bytes": device.system.free_bytes(),
        }
    finally:
        device.close()
