"""The closing section in the terminal."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_npu.results.record import CaseResult
from pytest_npu.results.table import render
from pytest_npu.results.wording import caveats, printable

_WIDTH_OF_A_LOG = 200


def write_summary(
    terminal: "pytest.TerminalReporter",
    results: Sequence[CaseResult],
    notices: Sequence[str],
    problems: Sequence[str],
    folder: Path,
) -> None:
    terminal.section("npu")
    if results:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_OF_A_LOG
        terminal.write_line(render(results, width).rstrip())
    remarks = dict.fromkeys(
        f"{result.key.model or result.key.case} on {result.key.target}: {caveat}"
        for result in results
        for caveat in caveats(result)
    )
    for line in (*remarks, *notices):
        terminal.write_line(printable(f"note: {line}"), yellow=True)
    for problem in problems:
        terminal.write_line(printable(f"NOT GREEN: {problem}"), red=True, bold=True)
    terminal.write_line(f"results: {folder}")
