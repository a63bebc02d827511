"""pytest-npu signoff"""

import argparse
from dataclasses import replace
from datetime import date
from pathlib import Path

from pytest_npu.cli.common import add_json_option, print_json, project_of
from pytest_npu.config.policy import load_policy
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.policy import Policy
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.journal import journals_in, read_runs
from pytest_npu.results.signoff import summary
from pytest_npu.results.signoff.judge import judge
from pytest_npu.results.views import clear_signoff, write_signoff
from pytest_npu.session.release import required_by

EXAMPLE = 'pytest-npu signoff npu-results/ --build-id "$COMMIT" --out signoff/'

_STATUS = {"passed": 0, "failed": 1, "error": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", nargs="+", type=Path, help="a run's folder, or any folder above it"
    )
    parser.add_argument("--policy", metavar="FILE", type=Path, help="default: signoff.yaml")
    parser.add_argument("--build-id", metavar="ID", help="leave out the runs of other builds")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="for its four files (default: npu-results/signoff)"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    project = project_of(args)
    out = args.out or project.results / "signoff"
    clear_signoff(out)
    if args.build_id is not None and not args.build_id.strip():
        raise ConfigError("--build-id is empty; is its variable set?")
    policy = load_policy(args.policy or project.root / "signoff.yaml")
    if args.npu_baseline and project.baseline:
        policy = _with_baseline(policy, project.baseline)
    cases, gaps = required_by(policy, project)
    # A job that died left no run: that is a gap in the release, not a mistake in the command.
    empty = [path for path in args.runs if not journals_in(path)]
    gaps += [f"there is no run in or below {path}" for path in empty]
    runs = read_runs(path for path in args.runs if path not in empty)
    present = policy.baseline and policy.baseline.exists()
    baseline = Baseline.load(policy.baseline) if policy.baseline and present else None
    verdict = judge(runs, cases, gaps, policy, baseline, today=date.today(), build_id=args.build_id)
    write_signoff(out, verdict, baseline)
    if args.json:
        print_json(summary.as_json(verdict))
    else:
        print(f"{summary.as_text(verdict)}\n\nReport: {out / 'report.html'}")
    return _STATUS[verdict.state]


def _with_baseline(policy: Policy, named: Path) -> Policy:
    if policy.baseline and policy.baseline.resolve() != named.resolve():
        message = f"its baseline is {policy.baseline}, so --npu-baseline cannot name another"
        raise ConfigError(message, str(policy.file))
    return replace(policy, baseline=named)
