"""pytest-npu hold"""

import argparse
import math
import signal
import time
from contextlib import suppress

from pytest_npu.cli.context import context_of
from pytest_npu.config.quantities import duration
from pytest_npu.core.errors import NpuError
from pytest_npu.devices.lease import Lease
from pytest_npu.session.selection import Selection

EXAMPLE = "pytest-npu hold s24-a --for 2h"

_POLL = 0.25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", metavar="DEVICE", help="its name or serial")
    parser.add_argument(
        "--for", dest="seconds", metavar="TIME", type=duration, help="default: until Ctrl-C"
    )


def run(args: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with context_of(args, Selection(devices=(args.device,))) as context:
        device, terms = context.devices[0], context.farm.lease
        if device.facts is None:
            raise NpuError(f"{device.name} is {device.state}: {device.reason}")
        lease = Lease(device, terms.expires, slot="reserved")
        try:
            deadline = time.monotonic() + terms.wait
            while blocker := lease.try_take(queue=True):
                held = f"{device.name} is held by {blocker.holder}"
                if time.monotonic() > deadline:
                    raise NpuError(f"{held}, and did not come free in {terms.wait:g} s")
                context.notifier.remind("hold", f"waiting: {held}")
                time.sleep(_POLL)
            print(f"Holding {device.name}. Your own runs may use it. Ctrl-C frees it.", flush=True)
            until = time.monotonic() + (args.seconds or math.inf)
            with suppress(KeyboardInterrupt):
                while time.monotonic() < until and not lease.lost.is_set():
                    time.sleep(_POLL)
            if lease.lost.is_set():
                raise NpuError(f"the hold on {device.name} was lost: it rebooted or went away")
        finally:
            lease.release()
    return 0
