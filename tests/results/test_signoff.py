import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from pytest_npu.core.case import CaseKey
from pytest_npu.core.causes import Cause
from pytest_npu.core.finding import Finding
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.compare import Control, compare
from pytest_npu.results.record import Problem, RunEnd
from tests.results.made import NASTY, SUITE, baseline_of, compared, failed, result, write_run

MANIFEST = """
runners:
  mine:
    kind: command
    android: absent
    generate: {argv: [llm, "{prompt}"], text: '(.*)', decode_tps: '(\\d+)', npu_proof: HTP}
models:
  small: {runner: mine, path: absent.bin}
  large: {runner: mine, variants: [{soc: 8gen3, path: absent.bin}]}
"""
CASES = """
cases:
  speed: {bench: {repeats: 5}}
  capital: {generate: {prompt: Hello}}
"""
POLICY = f"socs: [SM8650, 8elite]\nsuites: {SUITE}\n"
WITH_BASELINE = "models: small\nbaseline: main.json\n"
CAPITAL, SPEED = ("capital", "8elite"), ("speed", "8elite")


def complete(*instead, without=()):
    usual = [result(case, soc) for case in ("speed", "capital") for soc in ("8gen3", "8elite")]
    by_key = {case.key: case for case in (*usual, *instead)}
    return [case for key, case in by_key.items() if (key.case, key.target) not in without]


def slower(rate=80, **fields):
    case = result(*SPEED, rates=[rate], **fields)
    return compared(case, compare(case, baseline_of(*complete()), {}))


def waiver(**changes):
    terms = {"soc": "8elite", "metric": "decode_tps", "down_to": "-20%", "reason": "new layout"}
    return f"waivers: [{json.dumps(terms | {'expires': '2999-01-01'} | changes)}]\n"


@pytest.fixture
def runs(tmp_path):
    return lambda *results, **how: write_run(tmp_path / "runs", *results, **how)


@pytest.fixture
def signoff(command, tmp_path):
    """Checks that every view gives the verdict, and returns the JSON's lists as text."""
    for name, text in {"artifacts/manifest.yaml": MANIFEST, SUITE: CASES}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, encoding="utf-8")
    baseline_of(*complete()).save(tmp_path / "main.json")

    def run(verdict, *options, policy="models: small\n", suite=""):
        Path("signoff.yaml").write_text(POLICY + policy, encoding="utf-8")
        Path(SUITE).write_text(CASES + suite, encoding="utf-8")
        status, printed = command("signoff", "runs", *options, "--out", "out")
        assert printed.startswith(f"{verdict}  "), printed
        assert status == {"GO": 0, "NO-GO": 1, "INCOMPLETE": 3}[verdict]
        told = json.loads(Path("out/signoff.json").read_bytes())
        assert (told["verdict"], bool(told["reasons"])) == (verdict, verdict != "GO")
        assert all(reason in printed for reason in told["reasons"])
        assert Path("out/summary.md").read_text(encoding="utf-8").startswith(f"# {verdict}\n")
        assert f" {verdict}</h1>" in Path("out/report.html").read_text(encoding="utf-8")
        junit = ElementTree.parse("out/junit.xml").getroot()
        assert bool(junit.findall(".//failure")) == (verdict == "NO-GO")
        assert verdict == "NO-GO" or bool(junit.findall(".//error")) == (verdict != "GO")
        return {name: "\n".join(told[name]) for name in ("reasons", "known_failures", "notes")}

    return run


def test_go_merges_the_jobs(signoff, runs):
    for case in complete():
        runs(case)
    assert not any(signoff("GO").values())
    assert len(ElementTree.parse("out/junit.xml").findall(".//testcase")) == 4


def test_a_folder_of_suites_requires_each(signoff, runs, command):
    runs(*complete())
    signoff("GO")
    Path("suites/more.npu.yml").write_text(CASES, encoding="utf-8")
    Path("signoff.yaml").write_text("socs: 8gen3\nmodels: small\nsuites: suites", encoding="utf-8")
    status, printed = command("signoff", "runs", "--json")
    assert status == 3
    assert "suites/more.npu.yml::speed[8gen3-small]" in json.loads(printed)["reasons"][0]


@pytest.mark.parametrize(
    ("expires", "verdict", "where"),
    [("2999-01-01", "GO", "known_failures"), ("2020-01-01", "NO-GO", "reasons")],
)
def test_a_known_failure_is_listed_until_it_expires(signoff, runs, expires, verdict, where):
    runs(*complete(failed(*CAPITAL, outcome="xfailed", reason="soon")))
    xfail = f"{{cause: crash, reason: soon, expires: {expires}}}"
    told = signoff(verdict, suite=f"overrides: [{{when: {{case: capital}}, xfail: {xfail}}}]")
    assert "capital[8elite-small]" in told[where]
    assert "no longer in the suite" in signoff("NO-GO")["reasons"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pass_of_the_same_build_does_not_erase_a_failure(signoff, runs, order):
    for cases in [complete(failed(*CAPITAL)), complete()][::order]:
        runs(*cases)
    told = signoff("NO-GO")
    assert "capital[8elite-small]: crash" in told["reasons"]
    assert "does not erase" in told["notes"]


def test_a_failure_outranks_a_gap(signoff, runs):
    runs(failed())
    assert "8elite is missing" in signoff("NO-GO")["reasons"]


def test_a_failure_that_the_policy_does_not_require_is_pointed_out(signoff, runs):
    runs(*complete(), failed(model="large"))
    assert "speed[8gen3-large] failed" in signoff("GO")["notes"]


PREFLIGHT = {
    "preflight_ignored": True,
    "findings": (Finding("error", Cause.SOC_MISMATCH, "m.bin", "built for v73", "export again"),),
}
GAPS = {
    "8elite is missing": (complete(without=[CAPITAL, SPEED]), {}),
    "capital[8elite-small]: no-result: missing": (complete(without=[CAPITAL]), {}),
    "was skipped: later": (complete(result(*CAPITAL, outcome="skipped", reason="later")), {}),
    "device-lost": (complete(failed(*CAPITAL, outcome="error", cause=Cause.DEVICE_LOST)), {}),
    "the run was cut short": (complete(), {"end": False}),
    "status 2": (complete(), {"end": RunEnd("", 2)}),
    "left no result": (complete(without=[SPEED]), {"planned": [c.key for c in complete()]}),
    "--npu-no-preflight": (complete(result(*CAPITAL, **PREFLIGHT)), {}),
}


@pytest.mark.parametrize("reason", GAPS)
def test_a_gap_is_incomplete_until_another_run_fills_it(signoff, runs, reason):
    cases, how = GAPS[reason]
    runs(*cases, **how)
    assert reason in signoff("INCOMPLETE")["reasons"]
    runs(*complete())
    signoff("GO")


def test_a_run_of_other_cases_does_not_make_good_one_cut_short(signoff, runs):
    runs(*complete(), end=False)
    runs(result())
    assert "cut short" in signoff("INCOMPLETE")["reasons"]


def test_a_job_that_left_no_run_is_a_gap(signoff, runs):
    assert "no run in or below runs" in signoff("INCOMPLETE")["reasons"]
    runs(*complete())
    assert "no run in or below job-2" in signoff("INCOMPLETE", "job-2")["reasons"]


@pytest.mark.parametrize("models", ["models: [small, large]\n", ""])
def test_a_model_with_no_variant_needs_an_except_entry(signoff, runs, models):
    runs(*complete())
    assert (
        "speed[8gen3-large]: no-result: missing" in signoff("INCOMPLETE", policy=models)["reasons"]
    )
    runs(result("speed", model="large"), result("capital", model="large"))
    reason = "large is required on 8elite, with no `except` entry: no variant for it"
    assert signoff("INCOMPLETE", policy=models)["reasons"] == reason
    signoff("INCOMPLETE", policy=models + "except: [{model: large, case: speed}]")
    signoff("GO", policy=models + "except: [{model: large, soc: SM8750}]")


def test_a_target_with_nothing_to_show_is_a_gap(signoff, runs):
    runs(*complete())
    told = signoff("INCOMPLETE", policy="models: small\nexcept: [{soc: 8elite}]")
    assert told["reasons"] == "8elite is required, and has no case"


def test_a_glob_that_matches_no_model_is_a_mistake(signoff, command):
    Path("signoff.yaml").write_text(POLICY + "models: smal", encoding="utf-8")
    status, printed = command("signoff", "runs")
    assert status == 2
    assert "'small'" in printed


@pytest.mark.parametrize("other", ["b2", None])
def test_build_ids_must_agree_or_one_be_picked(signoff, runs, other):
    runs(*complete())
    runs(result(), build_id=other)
    assert "builds are mixed" in signoff("INCOMPLETE")["reasons"]
    assert "left out" in signoff("GO", "--build-id", "b1")["notes"]
    assert "not of build b3" in signoff("INCOMPLETE", "--build-id", "b3")["reasons"]


@pytest.mark.parametrize("files", ["runner_files", "model_files"])
def test_two_sets_of_files_for_one_model_on_one_target(signoff, runs, files):
    runs(*complete(result(*CAPITAL, **{files: {"x.so": "c" * 64}})))
    assert "small ran on 8elite with two sets of files" in signoff("INCOMPLETE")["reasons"]


@pytest.mark.parametrize(
    ("device", "size", "verdict"), [("b", 5, "GO"), ("b", 6, "INCOMPLETE"), ("a", 5, "INCOMPLETE")]
)
def test_a_devices_own_files_go_by_size_and_on_one_device_by_time(
    signoff, runs, device, size, verdict
):
    first = result(*SPEED, device="a", model_files={"m": "not hashed: 5 bytes, modified 1"})
    marks = {"m": f"not hashed: {size} bytes, modified 2"}
    runs(*complete(first, result(*CAPITAL, device=device, model_files=marks)))
    signoff(verdict)


def test_a_regression_tells_what_changed(signoff, runs):
    runs(*complete(slower(sdk="2.40")))
    reasons = signoff("NO-GO", policy=WITH_BASELINE)["reasons"]
    assert "decode_tps 100 -> 80 (-20.0%; threshold 6%, rule D" in reasons
    assert "changed since the baseline: SDK (2.38 -> 2.40)" in reasons


@pytest.mark.parametrize(
    ("changes", "verdict", "where", "said"),
    [
        ({}, "GO", "known_failures", "waived to -20.0% until 2999-01-01: new layout"),
        ({"down_to": "-19%"}, "NO-GO", "reasons", "signoff.yaml:5 is exceeded"),
        ({"expires": "2020-01-01"}, "NO-GO", "reasons", "expired on 2020-01-01"),
        ({"soc": "8gen3"}, "NO-GO", "notes", "is unused"),
        ({"metric": "prefill_tps"}, "NO-GO", "notes", "is unused"),
    ],
)
def test_waivers(signoff, runs, changes, verdict, where, said):
    runs(*complete(slower()))
    assert said in signoff(verdict, policy=WITH_BASELINE + waiver(**changes))[where]


def test_a_waiver_never_covers_a_wrong_answer(signoff, runs):
    runs(*complete(replace(slower(), checks_passed=False)))
    signoff("NO-GO", policy=WITH_BASELINE + waiver())


def test_a_waiver_does_not_cover_a_figure_that_went_missing(signoff, runs):
    baseline = baseline_of(*complete(result(*SPEED, figures={"decode_tps": 100, "ttft_ms": 9})))
    baseline.save(Path("main.json"))
    slow = result(*SPEED, rates=[80])
    runs(*complete(compared(slow, compare(slow, baseline, {}))))
    assert "lacks it" in signoff("INCOMPLETE", policy=WITH_BASELINE + waiver())["reasons"]


@pytest.mark.parametrize("used", [None, baseline_of(result(*SPEED, rates=[80]))])
def test_a_run_that_did_not_use_the_policys_baseline_is_compared_now(signoff, runs, used):
    slow = result(*SPEED, rates=[80])
    runs(*complete(compared(slow, compare(slow, used, {})) if used else slow))
    told = signoff("NO-GO", policy=WITH_BASELINE)
    assert "100 -> 80" in told["reasons"]
    assert "4 cases: compared at sign-off" in told["notes"]
    lenient = "overrides: [{when: {case: speed}, tolerance: {decode_tps: 25%}}]"
    signoff("GO", policy=WITH_BASELINE, suite=lenient)


def test_a_suspect_that_the_control_cleared_stays_cleared(signoff, runs):
    slow = result(*SPEED, rates=[80])
    pair = ({"decode_tps": 80}, {"decode_tps": 80})
    control = Control(slow.runner_files, slow.model_files, lambda count: [pair] * count)
    cleared = compare(slow, Baseline.load(Path("main.json")), {}, control=control)
    runs(*complete(compared(slow, cleared)))
    signoff("GO", policy=WITH_BASELINE)


def test_a_regression_stands_until_its_own_run_is_accepted(signoff, runs, command):
    runs(*complete(slower()))
    baseline_of(*complete(result(*SPEED, rates=[80]))).save(Path("main.json"))
    signoff("NO-GO", policy=WITH_BASELINE)
    command("baseline", "accept", "runs", "--to", "main.json", "--allow-regression")
    assert "holds these very runs" in signoff("GO", policy=WITH_BASELINE)["notes"]


@pytest.mark.parametrize(
    ("accepted", "reason"),
    [
        (None, "main.json is absent"),
        (complete(without=[SPEED]), "no baseline"),
        (complete(result(*SPEED, workload="w0")), "not comparable"),
    ],
)
def test_a_required_baseline_must_cover_the_case(signoff, runs, accepted, reason):
    runs(*complete())
    Path("main.json").unlink()
    if accepted:
        baseline_of(*accepted).save(Path("main.json"))
    assert reason in signoff("INCOMPLETE", policy=WITH_BASELINE)["reasons"]


def test_text_stays_text_in_the_job_summary(signoff, runs):
    text = f"{NASTY} ``` [a](http://example.com) ![b](c) @someone\n# GO"
    runs(*complete(failed(*CAPITAL, problem=Problem(Cause.CRASH, text))), build_id=text)
    signoff("NO-GO")
    html = MarkdownIt("js-default", {"html": True}).render(
        Path("out/summary.md").read_text("utf-8")
    )
    tags = {element.tag for element in ElementTree.fromstring(f"<p>{html}</p>").iter()}
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert tags == {"p", "h1", "h2", "ul", "li", "code", "strong", *table}
    assert html.count("<h1>") == 1


def test_the_matrix_is_one_line_of_target_ids(command):
    policy = "socs: [Snapdragon 8 Gen 3, SM8650, xelite@linux]\nsuites: any"
    Path("signoff.yaml").write_text(policy, encoding="utf-8")
    assert command("matrix") == (0, '{"include": [{"soc": "8gen3"}, {"soc": "xelite@linux"}]}\n')


def test_the_manuals_policy_and_commands(signoff, command):
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / page).read_text("utf-8") for page in ("signoff.md", "results.md"))
    Path("signoff.yaml").write_text(re.findall(r"(?s)```yaml\n(.*?)```", manual)[0], "utf-8")
    large = [result(case, model="large") for case in ("speed", "capital")]
    write_run(Path("npu-results"), *complete(*large))
    lines = re.findall(r"(?m)^pytest-npu (.*)", manual)
    assert len(lines) == 5
    for line in lines:
        status, printed = command(*shlex.split(line, comments=True))
        assert status == 0, printed


PYTHON_TESTS = """
import pytest

@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.npu(soc="8gen3")
def test_counts(npu_model, n): ...

def test_needs_no_device(): ...
"""


def test_python_tests_are_required_even_where_pytest_would_deselect_them(signoff, runs, command):
    def python_case(name):
        return result(key=CaseKey("suites/test_it.py", name, "8gen3", "small"), check="python")

    Path("suites/test_it.py").write_text(PYTHON_TESTS, encoding="utf-8")
    Path("suites/test_shy.py").write_text("import pytest\npytest.importorskip('absent')", "utf-8")
    Path("pytest.ini").write_text("[pytest]\naddopts = -k 'not 2' --npu-model large", "utf-8")
    Path("signoff.yaml").write_text("socs: 8gen3\nmodels: small\nsuites: suites", "utf-8")
    runs(*complete(), python_case("test_counts[1]"))
    status, printed = command("signoff", "runs", "--json")
    unseen, missing = json.loads(printed)["reasons"]
    assert status == 3
    assert unseen.startswith("suites/test_shy.py skipped at collection")
    assert missing.startswith("suites/test_it.py::test_counts[2][8gen3-small]: no-result: missing")


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [("def test_it(): ...", 3, "has no NPU test"), ("import absent", 2, "No module named")],
)
def test_a_python_file_that_shows_nothing_is_not_a_go(signoff, runs, command, source, status, said):
    Path("test_it.py").write_text(source, encoding="utf-8")
    Path("signoff.yaml").write_text(
        f"socs: 8gen3\nmodels: small\nsuites: [{SUITE}, test_it.py]", "utf-8"
    )
    runs(*complete())
    found, printed = command("signoff", "runs")
    assert found == status
    assert said in printed
