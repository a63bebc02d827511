import pytest

from pytest_npu.core.case import Bound
from pytest_npu.core.requests import Bench, Generate
from tests.config.support import cases_of, refused

SUITE = """
models: [m-*, g]
cases:
  say: {generate: hi, expect: {contains: a}}
  speed: {bench: {repeats: 2}, expect: {decode_tps: {min: {8gen3: 9, default: 5}, max: 99}}}
  ops: {run: {runner: llama, argv: x}}
"""


def overridden(*entries, socs="8gen3,xelite"):
    return cases_of(SUITE + "overrides:\n" + "".join(f"  - {{{e}}}\n" for e in entries), socs)


def test_defaults_go_to_the_cases_that_they_apply_to():
    defaults = (
        "defaults: {timeout: 1m, generate: {prompt: unused, max_tokens: 7}, bench: {warmup: 0,"
        " repeats: 8}, expect: {not_contains: z, peak_rss_mb: {max: 1}}}"
    )
    cases = cases_of(SUITE + defaults)
    say, speed = cases["say[8gen3-g]"], cases["speed[8gen3-g]"]
    assert (say.request, speed.request) == (
        Generate("hi", max_tokens=7),
        Bench(warmup=0, repeats=2),
    )
    assert (say.expect.contains, say.expect.not_contains) == (("a",), ("z",))
    assert speed.expect.not_contains == ()
    assert all(c.timeout == 60 and "peak_rss_mb" in c.expect.bounds for c in cases.values())


@pytest.mark.parametrize(
    ("when", "names"),
    [
        ("case: ops", {"ops[8gen3]", "ops[xelite]"}),
        ("runtime: Genie", {"say[8gen3-g]", "speed[8gen3-g]"}),
        ("runtime: llama*, case: o?s, os: Windows", {"ops[xelite]"}),
        ("model: '*4', soc: SM86*", {"say[8gen3-m-q4]", "speed[8gen3-m-q4]"}),
        ("case: [say, ops], model: m-q8, soc: v73", {"say[xelite-m-q8]"}),
        ("soc: Snapdragon 8 Elite", set()),
        ("soc: xelite@linux", set()),
    ],
)
def test_selectors(when, names):
    cases = overridden(f"when: {{{when}}}, skip: why")
    assert {name for name, case in cases.items() if case.skip} == names


def test_the_later_entry_wins_key_by_key_and_is_recorded():
    cases = overridden(
        "when: {model: m-q4}, timeout: 1, skip: why, expect: {decode_tps: {min: 1}}",
        "when: {case: speed}, timeout: 2, skip: null, expect: {decode_tps: {min: {xelite: 2}}}",
        "when: {model: g}, expect: {decode_tps: {max: null}}, bench: {repeats: 1}",
    )
    found = {
        name: case.expect.bounds["decode_tps"] for name, case in cases.items() if "speed" in name
    }
    assert found == {
        "speed[8gen3-m-q8]": Bound(9, 99),
        "speed[8gen3-m-q4]": Bound(1, 99),
        "speed[8gen3-g]": Bound(9),
        "speed[xelite-m-q8]": Bound(2, 99),
        "speed[xelite-m-q4]": Bound(2, 99),
    }
    both = cases["speed[8gen3-m-q4]"]
    assert (both.timeout, both.skip, both.overrides) == (2, None, ("s.npu.yaml:7", "s.npu.yaml:8"))
    assert cases["speed[8gen3-g]"].request.repeats == 1


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("when: {case: sped}, skip: x", "did you mean 'speed'"),
        ("when: {case: [say, sped]}, skip: x", "'sped' matches no case"),
        ("when: {model: m-q5, soc: 888}, skip: x", "matches no model"),
        ("when: {model: f16}, skip: x", "matches all the keys"),
        ("when: {model: g, runtime: llama.cpp}, skip: x", "matches all the keys"),
        ("when: {model: '*', case: ops}, skip: x", "matches all the keys"),
        ("when: {runtime: mnn}, skip: x", "in the manifest"),
        ("when: {runtime: geni}, skip: x", "did you mean 'genie'"),
        ("when: {soc: 9gen*}, skip: x", "matches no SoC"),
        ("when: {os: andriod}, skip: x", "did you mean 'android'"),
        ("when: {soc: xelite@linux, os: windows}, skip: x", "no target"),
        ("when: {}, skip: x", "needs one of"),
        ("skip: x", "'when' is missing"),
        ("when: {case: say}", "changes nothing"),
        ("when: {case: speed}, expect: {contains: a}", "cannot be checked"),
        ("when: {case: speed}, generate: {seed: 2}", "does not apply"),
        ("when: {case: speed}, expect: {decode_tps: {min: 100}}", "above max 99"),
        ("when: {case: say}, generate: {prompts: q.jsonl}", "cannot turn one prompt"),
    ],
)
def test_refusals(entry, words):
    with refused("s.npu.yaml:7", words):
        overridden(entry)


def test_a_default_that_no_case_can_check():
    with refused("s.npu.yaml:6", "cannot be checked on any case"):
        cases_of(SUITE + "defaults: {expect: {perplexity: {max: 9}}}")


def test_a_skipped_soc_needs_no_bound():
    suite = SUITE.replace(", default: 5", "") + "overrides: {when: {soc: xelite}, skip: no floor}"
    assert cases_of(suite, "xelite")["speed[xelite-m-q8]"].skip == "no floor"
