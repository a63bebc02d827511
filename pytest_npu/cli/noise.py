"""pytest-npu noise"""

import argparse
from dataclasses import asdict
from pathlib import Path

from rich.table import Table

from pytest_npu.cli.common import add_json_option, console, print_json
from pytest_npu.core.errors import NpuError
from pytest_npu.results import noise
from pytest_npu.results.journal import read_runs
from pytest_npu.results.wording import one_line, percent

EXAMPLE = "pytest-npu noise npu-results/"

_COLUMNS = ("target", "device", "figure", "runs", "noise", "drift", "rule D", "rule F")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", nargs="+", type=Path, help="a run's folder, or any folder above it"
    )
    add_json_option(parser)


def _limit(limit: noise.Limit | None) -> str:
    return f"{percent(limit.smallest_drop)} at {percent(limit.tolerance)}" if limit else "-"


def run(args: argparse.Namespace) -> int:
    rows = noise.measure(read_runs(args.runs))
    if not rows:
        raise NpuError("these runs hold no benchmark with two or more unthrottled repeats")
    if args.json:
        print_json([asdict(row) for row in rows])
        return 0
    table = Table(*_COLUMNS, box=None, pad_edge=False)
    for row in rows:
        drift = "-" if row.drift is None else percent(row.drift)
        facts = (row.target, one_line(row.device), row.figure, str(row.runs))
        table.add_row(
            *facts, percent(row.repeat_noise), drift, *map(_limit, (row.rule_d, row.rule_f))
        )
    console().print(table)
    print(
        "\nNoise is between repeats, and drift between runs of the same files. Under each rule:\n"
        f"the smallest drop that it catches {noise.CAUGHT:.0%} of the time, at the tightest "
        f"tolerance that\nblocks under {noise.BLOCKED:.0%} of clean releases "
        f"with {noise.CHECKS} checks."
    )
    if any(row.drift is None or row.runs < 5 for row in rows):
        print("To know the drift well, give five or more runs of one build, from different days.")
    return 0
