"""pytest-npu signoff"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from pytest_npu.cli.common import add_json_option, print_json, project_of
from pytest_npu.config.manifest import Manifest, load_manifest
from pytest_npu.config.pairing import pair
from pytest_npu.config.policy import load_policy
from pytest_npu.config.project import Project
from pytest_npu.config.suite import load_suite
from pytest_npu.core.case import Case, CaseKey, PromptSet
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.options import SUITE_SUFFIXES
from pytest_npu.core.policy import Policy
from pytest_npu.core.requests import Run
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.journal import journals_in, read_runs
from pytest_npu.results.signoff import summary
from pytest_npu.results.signoff.judge import judge
from pytest_npu.results.signoff.required import Required
from pytest_npu.results.views import clear_signoff, write_signoff
from pytest_npu.session import python_cases
from pytest_npu.session.outcome import workload_of
from pytest_npu.session.plan import check_patterns, plan_suite, suite_key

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
    cases, gaps = _required(policy, project)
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


def _required(policy: Policy, project: Project) -> tuple[list[Required], list[str]]:
    """The cases that a release must show, and what the policy asks for that no case shows."""
    manifest = load_manifest(project.manifest)
    try:
        check_patterns(manifest, policy.models)
    except ConfigError as error:
        raise ConfigError(error.message, str(policy.file)) from None
    planned, gaps = _python_cases(policy, project, manifest)
    asked = {case.key.model for case in planned}
    for suite in map(load_suite, _suite_files(policy)):
        planned += plan_suite(suite, manifest, policy.targets, project.root, policy.models).cases
        asked.update(model for models in pair(suite.file, manifest).values() for model in models)
    models = [name for name in manifest.select(policy.models) if policy.models or name in asked]
    gaps += _uncovered(policy, manifest, models, planned)
    cases = [case for case in planned if not policy.excepts_case(case.key)]
    bare = {target.id for target in policy.targets} - {case.key.target for case in cases}
    gaps += [f"{target} is required, and has no case" for target in sorted(bare)]
    return [_as_asked(case, manifest) for case in cases], gaps


def _as_asked(case: Case, manifest: Manifest) -> Required:
    """With the backend and the workload that a run of it records."""
    name, request = case.key.model, case.request
    served = bool(name) and manifest.runs_on(name, case.target)
    backend = manifest.backend_of(name, case.target) if served else None
    context = manifest.context_of(name, case.target) if served else None
    asked: object = request
    if isinstance(request, PromptSet):
        asked = request.lines
    elif isinstance(request, Run):
        asked = request.argv
    return Required(case, backend, workload_of([asked, context]) if request else None)


def _suite_files(policy: Policy) -> list[Path]:
    files: list[Path] = []
    for path in policy.suites:
        if path.is_dir():
            below = sorted(path.rglob("*"))
            found = [file for file in below if file.name.lower().endswith(SUITE_SUFFIXES)]
            if not found and not any(file.suffix == ".py" for file in below):
                raise ConfigError(f"there is no suite in {path}", str(policy.file))
            files += found
        elif path.suffix != ".py":
            files.append(path)
    return list(dict.fromkeys(files))


def _python_cases(
    policy: Policy, project: Project, manifest: Manifest
) -> tuple[list[Case], list[str]]:
    files = [path for path in policy.suites if path.suffix == ".py"]
    paths = files + [path for path in policy.suites if any(path.rglob("*.py"))]
    if not paths:
        return [], []
    cases, gaps = python_cases.collect(paths, policy.targets, project.manifest, project.root)
    bare = {suite_key(file, project.root) for file in files} - {case.key.suite for case in cases}
    gaps += [f"{name} is required, and has no NPU test for these targets" for name in sorted(bare)]
    models = {"", *manifest.select(policy.models)}
    return [case for case in cases if case.key.model in models], gaps


def _uncovered(
    policy: Policy, manifest: Manifest, models: Sequence[str], planned: Sequence[Case]
) -> Iterator[str]:
    covered = {(case.key.target, case.key.model) for case in planned}
    for target in policy.targets:
        for model in models:
            every_case = CaseKey("", "", target.id, model)
            if (target.id, model) not in covered and not policy.excepts_case(every_case):
                why = manifest.why_not(model, target) or "no case in the suites runs it"
                yield f"{model} is required on {target.id}, with no `except` entry: {why}"
