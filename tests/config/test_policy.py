from datetime import date

import pytest

from pytest_npu.config.policy import load_policy
from pytest_npu.core.case import CaseKey
from tests.config.support import refused, write

WAIVER = "waivers: {reason: why, expires: 2027-02-01, %s}"


def policy(more):
    head = "socs: [SM8650, 8gen3, X Elite, xelite@linux]\nsuites: suites\\a.npu.yaml\n"
    return load_policy(write("ci/signoff.yaml", head + more))


def test_targets_and_paths(tmp_path):
    found = policy("models: a*\nbaseline: ../main.json")
    assert [target.id for target in found.targets] == ["8gen3", "xelite", "xelite@linux"]
    assert found.suites == (tmp_path / "ci/suites/a.npu.yaml",)
    assert (found.models, found.baseline) == (("a*",), tmp_path / "main.json")


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("soc: SC8380XP", ["xelite", "xelite@linux"]),
        ("soc: v73, os: Linux", ["xelite@linux"]),
        ("model: q*, soc: 8gen3", ["8gen3"]),
        ("model: other", []),
        ("soc: 888", []),
    ],
)
def test_what_an_exception_covers(entry, covered):
    found = policy(f"except: {{{entry}}}")
    keys = [CaseKey("s", "c", target.id, "qwen") for target in found.targets]
    assert [key.target for key in keys if found.excepts[0].covers(key)] == covered


def test_waivers():
    (drop,) = policy(WAIVER % "metric: decode_tps, down_to: -12 %").waivers
    (rise,) = policy(WAIVER % "metric: perplexity, up_to: +5%").waivers
    assert (drop.bound, rise.bound, drop.expires) == (-0.12, 0.05, date(2027, 2, 1))


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("excepts: []", "did you mean 'except'"),
        ("except: [{}]", "needs one of"),
        ("models: []", "at least one"),
        (WAIVER % "metric: decode_tps", "takes `down_to`"),
        (WAIVER % "metric: decode_tps, down_to: 12%", "with its sign"),
        (WAIVER % "metric: ttft_ms, down_to: -12%", "takes `up_to`"),
        (WAIVER % "metric: decode, down_to: -12%", "did you mean 'decode_tps'"),
    ],
)
def test_refusals(more, words):
    with refused("signoff.yaml:3", words):
        policy(more)


def test_a_policy_that_requires_nothing_is_refused():
    with refused("signoff.yaml:1", "'socs' is missing"):
        load_policy(write("signoff.yaml", "suites: s"))
