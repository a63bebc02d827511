import json

import pytest

from pytest_npu.core.case import Bound, CaseKey
from pytest_npu.core.requests import Run
from pytest_npu.session.plan import check_patterns
from tests.config.support import MANIFEST, cases_of, manifest_of, plan, refused, write

RISE = "cases:\n  c: {perplexity: {text: t.txt}, expect: {perplexity: {max: 20, max_rise: 5%}}}\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("t.txt", "text")


def test_each_model_that_can_run_on_each_target():
    planned = plan("cases: {c: {generate: hi}}", "SM8650,xelite@linux,8gen3")
    models = {"8gen3": ("f16", "m-q8", "m-q4", "g"), "xelite@linux": ("f16", "m-q8", "m-q4")}
    assert [case.key for case in planned.cases] == [
        CaseKey("s.npu.yaml", "c", target, model) for target in models for model in models[target]
    ]
    assert planned.notices == ["s.npu.yaml: xelite@linux left out for g: no variant for it"]


def test_models_of_the_suite_the_case_and_the_command_line():
    suite = "models: m-*\ncases: {a: {bench: }, b: {bench: , models: [f16, m-q4]}}"
    assert list(cases_of(suite, only=["f16", "*q8"])) == ["a[8gen3-m-q8]", "b[8gen3-f16]"]


def test_a_glob_that_matches_no_model():
    with refused("s.npu.yaml:1", "'f61' matches no model; did you mean 'f16'?"):
        plan("models: [m-*, f61]\ncases: {c: {bench: }}")
    with refused("", "'f61' matches no model"):
        check_patterns(manifest_of(MANIFEST), ["m-*", "f61"])


def test_a_suite_with_nothing_to_run():
    with refused("s.npu.yaml:1", "has no case"):
        plan("cases:")
    with refused("s.npu.yaml:1", "needs a model"):
        plan("cases: {c: {bench: }}", manifest="")


def test_a_run_case_is_planned_once_a_target(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    planned = plan(
        "cases: {c: {run: {runner: genie, argv: [x, 1], env: {T: '${TOKEN}'}}}}", "8gen3,xelite"
    )
    (case,) = planned.cases
    assert (case.key.name, case.request) == (
        "c[8gen3]",
        Run("genie", ("x", "1"), (("T", "secret"),)),
    )
    assert "no `windows` folder" in planned.notices[0]


@pytest.mark.parametrize("models", ["", "models: '*'"])
def test_a_check_that_a_runtime_lacks_is_a_notice(models):
    planned = plan(f"cases: {{c: {{perplexity: {{text: t.txt}}}}}}\n{models}")
    assert [case.key.model for case in planned.cases] == ["f16", "m-q8", "m-q4"]
    assert planned.notices == [
        "s.npu.yaml: perplexity left out for g: the runner 'genie' (genie) has no perplexity"
    ]


@pytest.mark.parametrize("models", ["[f16, g]", "g*"])
def test_but_an_error_where_the_model_is_named(models):
    with refused("s.npu.yaml:2", "'g'", "has no perplexity"):
        plan(f"models: {models}\ncases: {{c: {{perplexity: {{text: t.txt}}}}}}", "xelite")


def test_the_reference_keeps_its_other_bounds():
    planned = plan(RISE)
    assert {case.key.model: case.expect.bounds["perplexity"] for case in planned.cases} == {
        "f16": Bound(max=20),
        "m-q8": Bound(max=20, max_rise=0.05),
        "m-q4": Bound(max=20, max_rise=0.05),
    }
    assert "max_rise left out for f16: it is the reference" in planned.notices[0]


@pytest.mark.parametrize(
    ("models", "old", "new", "words"),
    [
        ("f16", "", "", "no `reference`"),
        ("m-*", ", reference: f16", "", "no `reference`"),
        ("m-*", "reference: f16", "reference: g", "not comparable across runtimes"),
        ("m-*", "path: f16.gguf", "variants: {soc: 888, path: p}", "cannot run on 8gen3"),
    ],
)
def test_a_rise_that_cannot_be_checked_is_refused(models, old, new, words):
    with refused("s.npu.yaml:2", "`max_rise` cannot be checked", words):
        plan(f"{RISE}models: {models}", manifest=MANIFEST.replace(old, new))


def nightly(models, cases):
    model = {"matrix": {"m": list(range(models)), "q": [4, 8, 16]}, "runner": "r"}
    manifest = {
        "runners": {"r": {"kind": "mnn", "android": "${UNSET}", "windows": "w"}},
        "models": {"m{m}-q{q}": model | {"path": "${UNSET}/{m}"}},
    }
    suite = {"cases": {"c{n}": {"matrix": {"n": list(range(cases))}, "generate": "{n}"}}}
    return plan(json.dumps(suite), "8gen2,8gen3,8elite,7+gen3,xelite", json.dumps(manifest))


def test_a_nightly_needs_no_model_file_and_no_variable():
    assert len({case.key for case in nightly(12, 20).cases}) == 12 * 3 * 5 * 20


def test_a_plan_past_the_limit():
    with refused("s.npu.yaml:1", "150,000, past the limit of 100,000"):
        nightly(100, 100)
