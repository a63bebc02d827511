"""Known failures, causes, and a failure's folder."""

import subprocess
import sys

import pytest

from tests.e2e.user_project import CAPITAL, CRASH


def test_an_xfail_covers_one_cause_until_one_day(project):
    project.scripted(
        {"known": CRASH, "other": "proof=", "fixed": "", "expired": CRASH, "skipped": ""}
    )
    xfail = {"cause": "crash", "reason": "reported upstream", "expires": "2999-01-01"}
    overrides = [
        {"when": {"model": "expired"}, "xfail": xfail | {"expires": "2020-01-01"}},
        {"when": {"model": "skipped"}, "skip": "too slow"},
    ]
    project.suite({"capital": CAPITAL | {"xfail": xfail}}, overrides=overrides)

    ended = project.pytest("--soc", "host")

    cases = {result.key.model: result for result in ended.cases.values()}
    assert [r.outcome for r in cases.values()] == [
        "xfailed",
        "failed",
        "failed",
        "failed",
        "skipped",
    ]
    assert not any(result.checks_passed for result in cases.values())
    assert "remove this xfail" in cases["fixed"].problem.message
    assert "expired on 2020-01-01" in cases["expired"].problem.message
    assert cases["expired"].overrides
    assert "3 failed, 1 skipped, 1 xfailed" in ended.out
    assert "reported upstream" in ended.out
    assert "too slow" in ended.out


@pytest.mark.parametrize("soc", ["host", "8gen3"])
def test_a_failures_folder_repeats_the_run_and_holds_no_secret(project, request, soc):
    if soc != "host":
        request.getfixturevalue("phone")
    secret = "hf_s3cr3t-VALUE-0123456789"
    script = 'echo "token $HF_TOKEN mode $MODE" >&2; exit 9'
    project.scripted({"tiny": {"script": script, "env": {"HF_TOKEN": secret, "MODE": "a 'b'"}}})
    project.suite()

    ended = project.pytest("--soc", soc, "--junitxml=npu-results/out.xml")

    files = [file for file in ended.folder.parent.rglob("*") if file.is_file()]
    assert not [file for file in files if secret.encode() in file.read_bytes()]
    assert secret not in ended.out
    folder = ended.folder / ended.case.logs
    assert str(folder) in ended.out
    assert ended.case.model_files.popitem()[1] in (folder / "report.md").read_text()
    (repeat,) = folder.glob("repeat.*")
    interpreter = sys.executable if repeat.suffix == ".py" else "sh"
    again = subprocess.run(
        ["env", "HF_TOKEN=mine", interpreter, repeat], capture_output=True, text=True, timeout=60
    )
    assert again.returncode == 9
    assert "token mine mode a 'b'" in again.stdout + again.stderr


def test_a_users_own_rule_names_a_cause(project):
    project.scripted({"tiny": "echo 'ACME-17: weights pool exhausted' >&2; exit 1"})
    project.suite()
    rule = {
        "cause": "npu-memory",
        "match": "ACME-17",
        "fix": "Halve the pool.",
        "example": "ACME-17",
    }
    project.write("rules.yaml", {"rules": [rule]})
    problem = project.pytest("--soc", "host", "--npu-rules", "rules.yaml").case.problem
    assert (problem.cause, problem.fix) == ("npu-memory", "Halve the pool.")


def test_falling_back_to_the_cpu_is_no_fault_of_a_cpu_model(project):
    fallback = "echo 'warning: no usable GPU found, --gpu-layers option will be ignored' >&2"
    project.scripted({"cpu": {"script": fallback, "backend": "cpu"}, "npu": fallback})
    project.suite()
    cpu, npu = project.pytest("--soc", "host").cases.values()
    assert (cpu.outcome, npu.problem.cause) == ("passed", "cpu-fallback")


def test_no_xfail_hides_a_mistake_in_the_manifest_and_no_clip_bares_a_secret(project):
    secret = "hf_" + "abcdefghij" * 4
    leaks = {"script": f'echo "{"x" * 180} $HF_TOKEN"; exit 0', "env": {"HF_TOKEN": secret}}
    project.scripted({"typo": {"options": {"nonsense": 1}}, "leaks": leaks})
    xfail = {"cause": "model-file", "reason": "not exported yet", "expires": "2999-01-01"}
    project.suite({"capital": CAPITAL | {"xfail": xfail}})
    ended = project.pytest("--soc", "host")
    assert [result.outcome for result in ended.cases.values()] == ["failed", "failed"]
    assert "hf_abc" not in ended.out
