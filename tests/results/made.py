"""Results and runs made to order."""

from dataclasses import replace
from itertools import count
from statistics import median

from pytest_npu.core.case import CaseKey
from pytest_npu.core.causes import Cause
from pytest_npu.core.requests import Bench, Generate
from pytest_npu.core.target import parse_target
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.journal import Journal, read_run
from pytest_npu.results.record import CaseResult, Plan, Problem, RunEnd, RunStart
from pytest_npu.session.outcome import workload_of

SUITE = "suites/release.npu.yaml"
NASTY = "<script>window.hit=1</script>\"'&]]>\x00\x1b[31m\ud800\uffff\u202e|*_`中文"
# What runs of the cases in signoff/release.py record.
WORKLOADS = {
    "speed": workload_of([Bench(), None]),
    "capital": workload_of([Generate("Hello"), None]),
}
_clock = count()


def result(case="speed", target="8gen3", model="small", *, rates=(100.0,) * 5, **fields):
    key = CaseKey(SUITE, case, target, model)
    parsed = parse_target(target)
    usual = {
        "nodeid": str(key),
        "outcome": "passed",
        "checks_passed": True,
        "soc": parsed.part,
        "os": parsed.os,
        "check": "bench",
        "runtime": "command",
        "backend": "npu",
        "workload": WORKLOADS.get(case, "w1"),
        "device": f"{target}-a",
        "os_build": "os1",
        "sdk": "2.38",
        "runner_files": {"llm": "a" * 64},
        "model_files": {"weights.bin": "b" * 64},
        "figures": {"decode_tps": median(rates)} if rates else {},
        "samples": {"decode_tps": tuple(rates)} if rates else {},
    }
    return CaseResult(**{"key": key} | usual | fields)


def failed(*names, cause=Cause.CRASH, outcome="failed", **fields):
    problem = Problem(cause, "it went wrong", "the line that shows it", "what to do")
    usual = {"outcome": outcome, "checks_passed": False, "problem": problem, "rates": ()}
    return result(*names, **usual | fields)


def compared(case, comparison):
    """As the plugin records a case once it has been compared."""
    if not comparison.fails:
        return replace(case, comparison=comparison)
    problem = Problem(Cause.REGRESSION, "slower")
    return replace(case, comparison=comparison, outcome="failed", problem=problem)


def start(build_id="b1", targets=()):
    tick = next(_clock)
    started = f"2026-03-01T{tick // 3600:02}:{tick // 60 % 60:02}:{tick % 60:02}+00:00"
    return RunStart(f"run-{tick:05}", started, build_id, "0.1.0", tuple(targets))


def write_run(parent, *results, build_id="b1", planned=None, attempts=(), end=True):
    first = start(build_id, sorted({case.key.target for case in results}))
    folder = parent / first.id
    folder.mkdir(parents=True)
    if end is True:
        red = any(case.outcome in ("failed", "error") for case in results)
        end = RunEnd(first.started, int(red))
    plan = Plan(tuple(planned or dict.fromkeys(case.key for case in results)))
    journal = Journal(folder)
    for line in (first, plan, *attempts, *results, *([end] if end else [])):
        journal.write(line)
    journal.close()
    return read_run(folder)


def baseline_of(*results):
    baseline = Baseline()
    for case in results:
        baseline.add(start("b0"), case)
    return baseline
