from dataclasses import replace

import pytest

from benchmarks import gate
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.compare import Control, compare, describe
from tests.results.made import baseline_of, result

BASELINE = baseline_of(result())


class Device:
    """Gives the repeats and pairs that a comparison asks for, and keeps count."""

    def __init__(self, new, old=100.0, unthrottled=10):
        self.asked = []
        self.old, self.new, self.unthrottled = {"decode_tps": old}, {"decode_tps": new}, unthrottled
        self.control = Control(result().runner_files, result().model_files, self.pairs)

    def more(self):
        self.asked.append("more")
        return [self.new] * 5

    def pairs(self, count):
        self.asked.append(count)
        return [(self.old, self.new)] * min(count, self.unthrottled)


@pytest.mark.parametrize(
    ("first", "second", "tolerance", "asked", "status"),
    [
        (130, 0, None, [], "ok"),
        (97.1, 0, None, [], "ok"),
        (97, 97, None, ["more"], "ok"),
        (96, 90, None, ["more"], "regression"),
        (92, 100, None, ["more"], "ok"),
        (94, 94, None, ["more"], "regression"),
        (90, 100, None, ["more"], "ok"),
        (89.9, 0, None, [], "regression"),
        (89, 89, 0.12, ["more"], "ok"),
        (96, 0, 0.02, [], "regression"),
        (100, 0, 0.0, [], "ok"),
    ],
)
def test_rule_d(first, second, tolerance, asked, status):
    device = Device(second)
    tolerances = {} if tolerance is None else {"decode_tps": tolerance}
    found = compare(result(rates=[first] * 5), BASELINE, tolerances, more=device.more)
    assert (device.asked, found.status, found.changes[0].rule) == (asked, status, "D")


@pytest.mark.parametrize(
    ("rate", "old", "asked", "status"),
    [
        (96.1, 100, [], "ok"),
        (96, 100, [10], "ok"),
        (95, 100, [10], "regression"),
        (80, 81, [10], "ok"),  # a slow day slows the old build too
    ],
)
def test_rule_f(rate, old, asked, status):
    device = Device(rate, old)
    found = compare(
        result(rates=[rate] * 5), BASELINE, {}, more=device.more, control=device.control
    )
    assert (device.asked, found.status, found.changes[0].rule) == (asked, status, "F")


@pytest.mark.parametrize(
    ("baseline", "rate", "status"),
    [
        (None, 99, "ok"),
        (None, 90, "regression"),
        (Baseline(), 99, "no-baseline"),
        (Baseline(), 90, "regression"),
    ],
)
def test_with_no_baseline_the_pairs_run_directly(baseline, rate, status):
    device = Device(rate)
    found = compare(result(rates=[rate]), baseline, {}, control=device.control)
    assert (device.asked, found.status, found.changes[0].new) == ([10], status, rate)


@pytest.mark.parametrize(("unthrottled", "status"), [(6, "ok"), (4, "inconclusive")])
def test_throttled_pairs_are_made_up_for_once(unthrottled, status):
    device = Device(99, unthrottled=unthrottled)
    found = compare(result(rates=[90]), BASELINE, {}, control=device.control)
    assert (device.asked, found.status) == ([10, 10 - unthrottled], status)


@pytest.mark.parametrize("files", ["runner_files", "model_files"])
@pytest.mark.parametrize("rate", [100, 80])
def test_a_control_of_other_files_is_refused(files, rate):
    device = Device(rate, old=rate)
    control = replace(device.control, **{files: {"other.bin": "c" * 64}})
    found = compare(result(rates=[rate]), BASELINE, {}, control=control)
    assert found.fails
    assert not device.asked
    assert "control is refused" in describe(found)
    assert "other.bin" in describe(found)


def test_the_control_is_the_build_that_was_accepted_last():
    baseline = baseline_of(result(), result(runner_files={"llm": "new"}))
    assert compare(result(), baseline, {}, control=Device(100).control).fails


@pytest.mark.parametrize(
    ("figure", "old", "new", "tolerance", "fails"),
    [
        ("prefill_tps", 100, 80, None, True),
        ("ttft_ms", 100, 80, None, False),
        ("ttft_ms", 100, 120, None, True),
        ("perplexity", 10, 10.1, None, False),
        ("perplexity", 10, 10.3, None, True),
        ("perplexity", 10, 10.3, 0.05, False),
        ("peak_rss_mb", 1000, 1090, None, False),
        ("peak_rss_mb", 1000, 1110, None, True),
        ("peak_rss_mb", 3, 5, None, False),
        ("peak_rss_mb", 3, 5, 0.1, True),
        ("peak_dmabuf_mb", 0, 0, None, False),
        ("peak_dmabuf_mb", 0, 500, None, True),
        ("load_ms", 100, 900, None, False),
    ],
)
def test_each_figure_has_its_direction_and_tolerance(figure, old, new, tolerance, fails):
    before, after = (result(rates=(), figures={figure: value}) for value in (old, new))
    tolerances = {figure: tolerance} if tolerance else {}
    assert compare(after, baseline_of(before), tolerances).fails == fails


@pytest.mark.parametrize("figures", [{}, {"decode_tps": 0.0}, {"decode_tps": float("nan")}])
def test_a_figure_that_went_missing_is_not_a_pass(figures):
    found = compare(result(rates=(), figures=figures), BASELINE, {})
    assert found.fails
    assert "the baseline has decode_tps, and this run lacks it" in describe(found)


@pytest.mark.parametrize("check", ["bench", "python"])
@pytest.mark.parametrize("rate", [50, 100])
def test_a_hot_device_is_neither_a_regression_nor_a_pass(check, rate):
    hot = result(check=check, rates=[rate], samples={}, throttled=True)
    assert compare(hot, BASELINE, {}).status == "inconclusive"


@pytest.mark.parametrize("change", [{"workload": "w2"}, {"backend": "cpu"}])
def test_another_workload_is_neither_a_regression_nor_a_pass(change):
    found = compare(result(rates=[1], **change), BASELINE, {})
    assert (found.status, found.changes) == ("not-comparable", ())


def test_the_speed_of_one_generation_is_judged_only_on_request():
    slow = result(check="generate", rates=[50])
    assert not compare(slow, BASELINE, {}).fails
    assert compare(slow, BASELINE, {"decode_tps": 0.3}).fails


def test_the_baseline_is_the_median_of_the_devices_last_five_runs():
    own = [result(rates=[rate]) for rate in (500, 500, 10, 20, 30, 40, 50)]
    baseline = baseline_of(*own, *[result(device="b", rates=[900])] * 6)
    found = compare(result(), baseline, {})
    assert (found.changes[0].old, found.notes) == (30, ())
    borrowed = compare(result(device="c"), baseline, {})
    assert borrowed.changes[0].old == 900
    assert "another unit were used: b" in describe(borrowed)


def test_the_message_has_the_figures_the_rule_and_what_changed():
    slow = result(rates=[80], runner_files={"llm": "c"}, sdk="2.40", os_build="os2")
    assert describe(compare(slow, BASELINE, {})).splitlines() == [
        "decode_tps 100 -> 80 (-20.0%; threshold 6%, rule D: median of 1 repeat)",
        "changed since the baseline: runner (llm), SDK (2.38 -> 2.40), OS build (os1 -> os2)",
    ]


def test_rule_f_holds_on_a_noisy_farm_and_rule_d_cries_wolf_more():
    scores = gate.simulate(gate.USUAL, releases=120, drops=500)
    assert scores["F"].blocked < 0.01
    assert scores["F"].caught >= 0.95
    assert 0.003 < scores["D"].false_alarms < 0.02
    assert scores["D"].caught >= 0.9
