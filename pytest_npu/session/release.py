"""What a release must show, from its policy and its suites."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_npu.config.manifest import Manifest, load_manifest
from pytest_npu.config.pairing import pair
from pytest_npu.config.project import Project
from pytest_npu.config.suite import load_suite
from pytest_npu.core.case import Case, CaseKey
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.options import SUITE_SUFFIXES
from pytest_npu.core.policy import Policy
from pytest_npu.results.signoff.required import Required
from pytest_npu.session import python_cases
from pytest_npu.session.outcome import workload_of
from pytest_npu.session.plan import check_patterns, plan_suite, suite_key


def required_by(policy: Policy, project: Project) -> tuple[list[Required], list[str]]:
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
    return Required(case, backend, workload_of([request, context]) if request else None)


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
