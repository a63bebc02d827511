"""Prompt sets, plain programs, allowed garbage and bare commands."""

import json

import pytest

from tests.e2e.user_project import CAPITAL, CRASH, LOOP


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
