import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.core.errors import ConfigError
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.compare import compare
from pytest_npu.results.journal import decode, encode, new_run_folder, read_run, read_runs
from pytest_npu.results.record import RunEnd
from pytest_npu.results.verdict import of_runs
from pytest_npu.results.views import write_views
from tests.results.made import failed, result, write_run
from tests.results.sample import attempt_of

FORMAT_1 = Path(__file__).parent / "data" / "format-1"


@given(st.text())
def test_a_line_is_ascii_and_comes_back_whole(text):
    case = result(text=text, axes={"n": 128, "q": "128", "flash": True, "t": 0.5})
    for line in (case, attempt_of(case, text)):
        encoded = encode(line)
        assert encoded.isascii()
        assert "\n" not in encoded
        assert decode(encoded) == line


def test_a_lone_surrogate_is_replaced():
    assert decode(encode(result(text="a\udc80b"))).text == "a\ufffdb"


def test_each_line_has_its_type_and_the_first_the_format(tmp_path):
    run = write_run(tmp_path, result(), attempts=[attempt_of(result())])
    lines = list(map(json.loads, (run.folder / "results.jsonl").read_bytes().splitlines()))
    assert [line["type"] for line in lines] == ["run", "plan", "attempt", "case", "end"]
    assert lines[0]["format"] == 1


def test_a_run_cut_at_any_byte_is_never_green(tmp_path):
    folder = write_run(tmp_path, result("a"), result("b")).folder
    whole = (folder / "results.jsonl").read_bytes()
    assert of_runs([read_run(folder)]).word == "PASSED"
    for length in [*range(0, len(whole) - 2, 7), len(whole) - 2]:
        (folder / "results.jsonl").write_bytes(whole[:length])
        run = read_run(folder)
        assert run.problems == ("the run was cut short",)
        assert of_runs([run]).word == "INCOMPLETE"


def test_a_planned_case_with_no_result_is_an_error(tmp_path):
    lost = result("lost").key
    run = write_run(tmp_path, result(), planned=[result().key, lost])
    assert run.results[lost].outcome == "error"
    assert run.results[lost].problem.cause == "no-result"


@pytest.mark.parametrize("outcome", ["failed", "error"])
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_results_for_one_case_the_failure_wins(tmp_path, outcome, order):
    run = write_run(tmp_path, *[failed(outcome=outcome), result()][::order])
    assert [case.outcome for case in run.results.values()] == [outcome]


@pytest.mark.parametrize(
    ("case", "end", "problem"),
    [
        (result(), RunEnd("", 2), "cut short"),
        (result(), RunEnd("", 1), "no case failed"),
        (result(), RunEnd("", 1, ("no device of 8elite",)), "no device of 8elite"),
        (result(outcome="skipped"), RunEnd("", 0), "no case ran"),
    ],
)
def test_a_run_can_be_red_beyond_its_cases(tmp_path, case, end, problem):
    (found,) = write_run(tmp_path, case, end=end).problems
    assert problem in found


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format": 1', b'"format": 2', r"jsonl:1: is in format 2.*upgrade"),
        (b'"format": 1, ', b"", "jsonl:1: has no format version"),
        (b'{"type": "plan"', b'{"type" "plan"', "jsonl:2: damaged"),
        (b'"type": "case"', b'"type": []', "jsonl:3: not a line of results"),
        (b'"passed"', b'"fine"', "jsonl:3: outcome: "),
    ],
)
def test_a_file_that_we_cannot_trust_is_refused(tmp_path, old, new, message):
    path = write_run(tmp_path, result()).folder / "results.jsonl"
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ConfigError, match=message):
        read_run(path.parent)


def test_a_bom_crlf_and_blank_lines_change_nothing(tmp_path):
    run = write_run(tmp_path, result())
    path = run.folder / "results.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    assert read_run(run.folder) == run


def test_runs_are_found_at_any_depth_oldest_first_and_once(tmp_path):
    first, second = write_run(tmp_path / "z" / "job", result()), write_run(tmp_path, result())
    shutil.copytree(first.folder, tmp_path / "copy")
    assert read_runs([tmp_path, second.folder / "results.jsonl"]) == [first, second]
    with pytest.raises(ConfigError, match="no run here"):
        read_runs([tmp_path, tmp_path / "misspelt"])


def test_runs_of_one_second_get_folders_of_their_own(tmp_path):
    assert len({new_run_folder(tmp_path / "new") for _ in range(20)}) == 20


def test_a_run_and_a_baseline_in_format_1_still_open(tmp_path):
    """These files are never rewritten: users have others like them."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "kept")
    run = read_run(folder)
    slow, crashed = run.results.values()
    assert (slow.outcome, slow.comparison.changes[0].change) == ("failed", pytest.approx(-0.2))
    assert (crashed.problem.cause, run.attempts[0].invocations[0].argv[0]) == ("crash", "./llm")
    again = compare(replace(slow, comparison=None), Baseline.load(folder / "baseline.json"), {})
    assert again.changes[0].old == 100
    assert again.baseline_digest == slow.comparison.baseline_digest
    write_views(folder, folder / "baseline.json")
    assert "FAILED" in (folder / "report.html").read_text(encoding="utf-8")
