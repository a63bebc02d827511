"""Each way in which a run could look green without having earned it."""

import xml.etree.ElementTree as ET

import psutil
import pytest

from tests.e2e.user_project import CAPITAL

BROKEN = {
    "silent": ("exit 0", "no-result"),
    "no-proof": ("proof=", "cpu-fallback"),
    "forged-proof": ("proof= reply='Paris is running on HTP'", "cpu-fallback"),
    "late-crash": ("afterwards='kill -SEGV $$'", "crash"),
    "bad-status": ("afterwards='exit 3'", "unknown"),
    "fatal-line": (
        "echo 'QnnDsp <E> Using newer context binary on old SDK' >&2",
        "sdk-version-mismatch",
    ),
    "empty": ("reply=", "garbage-output"),
    "loop": (
        "reply='Paris the the the the the the the the the the the the the the the the'",
        "garbage-output",
    ),
    "wrong": ("reply='It is Lyon.'", "expectation"),
    "nan": ("decode=nan", "expectation"),
    "inf": ("decode=inf", "expectation"),
    "no-rate": ("decode=", "expectation"),
    "hangs": ("sleep 987 & sleep 987", "timeout"),
    "babbles": ("yes babble-987", "timeout"),
}


def leftovers():
    lines = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline", "status"]))
    return [line for line in lines if line in ("sleep 987", "yes babble-987")]


@pytest.mark.parametrize("soc", ["host", "8gen3"])
def test_each_fault_of_a_runner_fails_with_its_cause(project, request, soc):
    if soc != "host":
        request.getfixturevalue("phone")
    project.scripted({"good": "", **{name: script for name, (script, _) in BROKEN.items()}})
    expect = {"contains": "Paris", "decode_tps": {"min": 1}}
    project.suite({"capital": CAPITAL | {"expect": expect, "timeout": "3s"}})

    ended = project.pytest("--soc", soc, "--junitxml=out.xml")

    assert ended.status == 1
    causes = {r.key.model: r.problem and r.problem.cause for r in ended.cases.values()}
    assert causes == {"good": None, **{name: cause for name, (_, cause) in BROKEN.items()}}
    suite = ET.parse(project.root / "out.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == (str(len(BROKEN)), "0")
    assert "decode_tps" not in ended.cases[f"capital[{soc}-nan]"].figures
    assert all(result.attempts == 1 for result in ended.cases.values())
    assert "pytest_npu/" not in ended.out
    assert not leftovers()


def test_a_benchmark_or_perplexity_without_a_finite_figure_has_no_result(project):
    project.scripted(
        {"nan": "decode=nan ppl=nan", "inf": "prefill=inf ppl=inf", "zero": "decode=0 ppl="}
    )
    project.write("suites/text.txt", "Some text.")
    project.suite({"speed": {"bench": {"repeats": 1}}, "ppl": {"perplexity": {"text": "text.txt"}}})

    ended = project.pytest("--soc", "host")

    assert [result.problem.cause for result in ended.cases.values()] == ["no-result"] * 6


def test_a_requested_soc_with_no_device_is_an_error_beside_one_that_passes(project, phone):
    project.scripted()
    project.suite(
        overrides=[
            {
                "when": {"soc": "8elite"},
                "xfail": {"cause": "crash", "reason": "r", "expires": "2999-01-01"},
            }
        ]
    )

    ended = project.pytest("--soc", "8gen3,8elite", "--junitxml=out.xml")

    assert ended.status == 1
    assert ended.cases["capital[8gen3-tiny]"].outcome == "passed"
    absent = ended.cases["capital[8elite-tiny]"]
    assert (absent.outcome, absent.problem.cause) == ("error", "no-device")
    assert phone.serial in absent.problem.evidence
    assert ET.parse(project.root / "out.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--soc", "8gne3"], "did you mean '8gen3'"),
        (["--soc", ""], "--soc is empty"),
        (["--soc", "v11"], "no SoC has the Hexagon arch v11"),
        (["--soc", "v73"], "no usable device has Hexagon v73"),
        (["--soc", "8gen3"], "no usable 8gen3 device"),
        (["--soc", "host,xelite"], "xelite was asked for, but no test and model fits it"),
        (["--soc", "host,xelite", "--lf"], "xelite was asked for"),
        (["--soc", "host", "--npu-model", "tinny"], "matches no model"),
        (["--soc", "host", "--npu-device", "s24"], "no device is named 's24'"),
        ([], "no target was found"),
    ],
)
def test_a_run_that_cannot_do_what_was_asked_is_not_green(project, arguments, message):
    project.scripted()
    project.suite()
    ended = project.pytest(*arguments)
    assert ended.status != 0
    assert message in ended.out
    assert "Traceback" not in ended.out


def test_a_run_of_skips_is_not_green_even_beside_ordinary_tests(project):
    project.scripted()
    project.suite({"capital": CAPITAL | {"skip": "not today"}})
    project.write("test_other.py", "def test_other(): assert 1 + 1 == 2")
    project.write("test_npu.py", "import pytest\ndef test_it(npu_model): pytest.skip('nor this')")

    ended = project.pytest("--soc", "host")

    assert ended.status == 1
    assert "every case was skipped" in ended.out
    assert {result.reason for result in ended.cases.values()} == {"not today", "nor this"}


def test_a_target_that_k_emptied_is_only_a_notice(project):
    project.scripted()
    project.suite()
    ended = project.pytest("--soc", "host,8gen3", "-k", "host")
    assert ended.status == 0
    assert "no case is selected for 8gen3" in ended.out


def test_npu_tests_can_be_deselected_where_there_is_no_device(project):
    project.scripted()
    project.suite()
    project.write("test_it.py", "def test_npu(npu_device): 1 / 0\ndef test_other(): assert True")
    ended = project.pytest("-m", "not npu")
    assert (ended.status, ended.folder) == (0, None)


def test_a_result_that_another_plugin_swallows_is_missed(project):
    project.scripted({"one": "", "two": ""})
    project.suite()
    project.write(
        "conftest.py",
        """
        def pytest_runtestloop(session):
            session.config.hook.pytest_runtest_protocol(item=session.items[0], nextitem=None)
            return True
        """,
    )
    ended = project.pytest("--soc", "host")
    assert ended.status == 1
    assert "no result came for suites/main.npu.yaml::capital[host-two]" in ended.out


def test_a_named_device_that_is_absent_is_missed(project):
    project.scripted()
    project.suite()
    project.write("devices.yaml", {"devices": {"s24": {"adb": "R5CX00AAAAA", "soc": "8gen3"}}})
    ended = project.pytest("--npu-device", "host,s24")
    assert (ended.status, ended.case.outcome) == (1, "passed")
    assert "s24 was asked for, but is unreachable" in ended.out
