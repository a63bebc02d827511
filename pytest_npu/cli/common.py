"""Options and output that the commands share."""

import argparse
import json
import sys
from pathlib import Path

from rich.console import Console

from pytest_npu.config.project import Project
from pytest_npu.core.options import PATH_OPTIONS


def add_path_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("project files")
    for name, (metavar, summary) in PATH_OPTIONS.items():
        group.add_argument(f"--npu-{name}", metavar=metavar, type=Path, help=summary)


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def project_of(args: argparse.Namespace) -> Project:
    given = {name: path for name in PATH_OPTIONS if (path := getattr(args, f"npu_{name}"))}
    return Project.locate(Path.cwd(), given)


def print_json(facts: object) -> None:
    print(json.dumps(facts, indent=2))


def console() -> Console:
    """Users' and devices' text is never markup, and a pipe gets whole lines."""
    width = None if sys.stdout.isatty() else 10_000
    return Console(markup=False, emoji=False, highlight=False, width=width)
