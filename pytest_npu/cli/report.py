"""pytest-npu report"""

import argparse
from pathlib import Path

from pytest_npu.cli.common import project_of
from pytest_npu.results import export
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.journal import read_runs
from pytest_npu.results.report.page import write_report
from pytest_npu.results.stored import write_whole
from pytest_npu.results.verdict import of_runs
from pytest_npu.results.wording import counted

EXAMPLE = "pytest-npu report npu-results/ --out week.html --csv week.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", nargs="+", type=Path, help="a run's folder, or any folder above it"
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="report.html", help="default: %(default)s"
    )
    parser.add_argument("--csv", metavar="FILE", type=Path, help="also export the figures")


def run(args: argparse.Namespace) -> int:
    runs, baseline = read_runs(args.runs), project_of(args).baseline
    verdict = of_runs(runs)
    write_report(args.out, verdict, Baseline.load(baseline) if baseline else None)
    print(f"{args.out}: {verdict.word}, from {counted(len(runs), 'run')}")
    if args.csv:
        write_whole(args.csv, export.render(runs))
        print(f"{args.csv}: {counted(sum(len(run.results) for run in runs), 'row')}")
    return 0
