"""Known failures, prompt sets, plain programs, references, readiness, and a failure's folder."""

import json
import subprocess
import sys

import pytest

from tests.e2e.user_project import CAPITAL

LOOP = "reply='Paris the the the the the the the the the the the the the the the the'"
CRASH = "afterwards='kill -SEGV $$'"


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


def test_a_prompt_set_passes_by_its_rate_but_never_with_a_crash_or_garbage(project):
    third = 'case "$input" in *Peru*) {};; esac'.format
    project.scripted({"fair": "", "crashes": third(CRASH), "loops": third(LOOP)})
    lines = [("France", "Paris"), ("Italy", "Rome"), ("Peru", "Paris")]
    quiz = [{"prompt": f"Name a city of {a}.", "expect": {"contains": b}} for a, b in lines]
    project.write("suites/quiz.jsonl", "\n".join(map(json.dumps, quiz)))
    ask = {"generate": {"prompts": "quiz.jsonl"}}
    project.suite(
        {
            "lenient": ask | {"expect": {"pass_rate": {"min": "30%"}}},
            "strict": ask | {"expect": {"pass_rate": {"min": "90%"}}},
            "bare": ask,
        }
    )

    ended = project.pytest("--soc", "host", "-k", "lenient or fair")

    assert {name: r.problem and r.problem.cause for name, r in ended.cases.items()} == {
        "lenient[host-fair]": None,
        "lenient[host-crashes]": "crash",
        "lenient[host-loops]": "garbage-output",
        "strict[host-fair]": "expectation",
        "bare[host-fair]": "expectation",
    }
    strict = ended.cases["strict[host-fair]"]
    assert strict.figures["pass_rate"] == pytest.approx(2 / 3)
    assert strict.problem.evidence.startswith("line 2: the text lacks 'Rome'")
    assert [one.prompt for one in ended.run.attempts[0].invocations] == [q["prompt"] for q in quiz]


def test_run_judges_any_program_of_a_runner(project, phone):
    project.scripted()
    project.write("runner/ops", '#!/bin/sh\necho "$1"\nexit $2\n').chmod(0o755)

    def ops(*arguments):
        return {"run": {"runner": "scripted", "argv": ["./ops", *arguments]}}

    project.suite(
        {
            "fine": ops("3/3 tests passed", "0") | {"expect": {"matches": r"(\d+)/\1 tests"}},
            "status": ops("", "1"),
            "output": ops("2/3 tests passed", "0") | {"expect": {"contains": "3/3"}},
            "fatal": ops("QnnDsp <E> Failed to load skel, error: 1002", "0"),
            "misspelt": {"run": {"runner": "scripted", "argv": ["opps"]}},
        }
    )

    cases = project.pytest("--soc", "8gen3").cases

    causes = [result.problem and result.problem.cause for result in cases.values()]
    assert causes == [None, "unknown", "expectation", "skel-load-failed", "wrong-executable"]
    assert cases["fine[8gen3]"].figures["peak_rss_mb"] > 0


def test_allowed_garbage_passes_and_is_recorded(project):
    project.scripted({"tiny": LOOP})
    project.suite({"capital": CAPITAL | {"allow": "loop"}})
    case = project.pytest("--soc", "host").case
    assert (case.outcome, case.sanity, case.allowed) == ("passed", "loop", ("loop",))


def test_a_reference_is_measured_once_and_gives_a_second_opinion(project):
    project.scripted(
        {
            "near": {"script": "ppl=10.4", "reference": "sound"},
            "far": {"script": f"ppl=13 {LOOP}", "reference": "sound"},
            "orphan": {"script": CRASH, "reference": "rotten"},
            "sound": {"script": "ppl=10", "backend": "cpu"},
            "rotten": {"script": CRASH, "backend": "cpu"},
        }
    )
    project.write("suites/text.txt", "Some text.")
    rise = {"perplexity": {"text": "text.txt"}, "expect": {"perplexity": {"max_rise": "5%"}}}
    project.suite(
        {
            "rise": rise | {"models": ["near", "far"]},
            "capital": CAPITAL | {"models": ["far", "orphan"]},
        }
    )

    ended = project.pytest("--soc", "host")

    cases = ended.cases
    assert cases["rise[host-near]"].outcome == "passed"
    assert "30.0% over the reference's 10" in cases["rise[host-far]"].problem.message
    runs = [one for attempt in ended.run.attempts for one in attempt.invocations]
    assert [one.check for one in runs if one.model == "sound"] == ["perplexity", "generate"]
    far, orphan = cases["capital[host-far]"], cases["capital[host-orphan]"]
    assert "the reference answers sanely on this device: suspect the quantisation" in ended.out
    assert "the CPU reference fails too: suspect the files or the template" in ended.out
    assert (far.outcome, orphan.outcome) == ("failed", "failed")
    assert "Paris" in far.reference_text


def test_a_benchmark_takes_the_median_of_its_repeats_without_the_warm_up(project, tmp_path):
    counter = tmp_path / "count"
    project.scripted(
        {"tiny": f"echo >>{counter}; set -- 0 1 50 90 40; shift $(wc -l <{counter}); decode=$1"}
    )
    project.suite({"speed": {"bench": {"warmup": 1, "repeats": 3}}})
    case = project.pytest("--soc", "host").case
    assert (case.figures["decode_tps"], case.samples["decode_tps"]) == (50, (50, 90, 40))


def test_a_benchmark_waits_for_a_cool_phone_and_errs_if_it_stays_hot(project, phone):
    project.scripted()
    project.suite({"speed": {"bench": {"warmup": 0, "repeats": 1}}})
    phone.set_health(temperature=45, battery=None)
    project.write("devices.yaml", {"ready": {"temp_max_c": 40, "battery_min": 30, "wait": "1s"}})
    hot = project.pytest().case
    assert (hot.outcome, hot.problem.cause, hot.figures) == ("error", "device-not-ready", {})

    project.write("devices.yaml", {"ready": {"temp_max_c": 40, "battery_min": 30}})
    job = project.start("pytest")
    job.wait_for("its skin is at 45 C, above 40")
    phone.set_health(temperature=35)
    ended = job.finish()
    assert ended.status == 0
    assert ended.run.attempts[0].invocations[0].health_before.temperature_c == 35
    assert "battery level" in ended.out


def test_a_repeat_that_ends_throttled_is_marked_and_is_no_sample(project, phone):
    heat_up = "sed -i 's/Status: 0/Status: 2/' /data/lab/dumpsys-thermalservice"
    project.scripted({"tiny": heat_up})
    project.suite({"speed": {"bench": {"warmup": 0, "repeats": 1}}})
    case = project.pytest("--soc", "8gen3").case
    assert (case.throttled, case.samples) == (True, {})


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


def test_a_reference_is_scored_in_the_subjects_window(project):
    argv = ["scripted_llm", "perplexity", "{model}", "{context}", "{text_file}"]
    runner = {"perplexity": {"argv": argv, "perplexity": r"PPL = (\S+)"}}
    plain = {"script": "ppl=$input", "backend": "cpu"}
    models = {"it": plain | {"context": 2048, "reference": "ref"}, "ref": plain | {"context": 64}}
    project.scripted(models, runner=runner)
    project.write("suites/text.txt", "Some text.")
    rise = {"perplexity": {"text": "text.txt"}, "expect": {"perplexity": {"max_rise": "5%"}}}
    project.suite({"rise": rise}, models="it")

    subject, reference = project.pytest("--soc", "host").run.attempts[0].invocations

    assert subject.figures["perplexity"] == reference.figures["perplexity"]


def test_a_command_with_no_text_pattern(project):
    generate = {
        "argv": ["scripted_llm", "generate", "{model}", "{prompt}"],
        "npu_weight_share": r"(\d+)% of",
    }
    scripts = {
        "echoes": 'echo "$input"; echo "It is Lyon."; echo "95% of it" >&2; exit 0',
        "barely": 'echo "It is Paris."; echo "5% of it" >&2; exit 0',
        "mostly": 'echo "It is Paris."; echo "95% of it" >&2; exit 0',
        "fails": "echo '<E> Using newer context binary on old SDK'; exit 1",
    }
    models = {name: {"script": script, "backend": "cpu"} for name, script in scripts.items()}
    project.scripted(models, runner={"generate": generate})
    expect = {"contains": "Paris", "npu_weight_share": {"min": "90%"}}
    project.suite({"it": {"generate": {"prompt": "Is it Paris or Lyon?"}, "expect": expect}})
    project.write("test_it.py", "def test_bench(npu_model): npu_model.bench()")

    ended = project.pytest("--soc", "host", "-k", "not test_bench or mostly")

    *causes, lacking = (result.problem for result in ended.cases.values())
    assert [problem and problem.cause for problem in causes] == [
        "expectation",
        "expectation",
        None,
        "sdk-version-mismatch",
    ]
    assert "has no bench" in lacking.message


def test_no_xfail_hides_a_mistake_in_the_manifest_and_no_clip_bares_a_secret(project):
    secret = "hf_" + "abcdefghij" * 4
    leaks = {"script": f'echo "{"x" * 180} $HF_TOKEN"; exit 0', "env": {"HF_TOKEN": secret}}
    project.scripted({"typo": {"options": {"nonsense": 1}}, "leaks": leaks})
    xfail = {"cause": "model-file", "reason": "not exported yet", "expires": "2999-01-01"}
    project.suite({"capital": CAPITAL | {"xfail": xfail}})
    ended = project.pytest("--soc", "host")
    assert [result.outcome for result in ended.cases.values()] == ["failed", "failed"]
    assert "hf_abc" not in ended.out
