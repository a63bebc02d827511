import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.config.support import cases_of, refused


def test_placeholders_fill_names_and_values_and_other_braces_stay():
    cases = cases_of("""
        models: m-q8
        cases:
          c-{n}-{v}:
            matrix: {n: [8, 16], v: [0.5, 4.10]}
            generate:
              prompt: 'Say {"a": {n}} and {other} in {quant}'
              max_tokens: {n}
              temperature: "{v}"
    """)
    assert list(cases) == [f"c-{n}-{v}[8gen3-m-q8]" for n in (8, 16) for v in ("0.5", "4.10")]
    first, *_, last = cases.values()
    assert last.request.prompt == 'Say {"a": 16} and {other} in {quant}'
    assert (last.request.max_tokens, last.request.temperature, last.line) == (16, 4.1, 3)
    assert first.axes == {"quant": "q8", "n": 8, "v": 0.5}
    assert last.axes["v"] == "4.10"


@given(st.text(st.sampled_from("{}ab\\1$'\"中"), min_size=1))
def test_a_value_goes_in_as_it_is(value):
    case = {"matrix": {"a": value, "b": "x"}, "generate": "<{a}>"}
    (found,) = cases_of(json.dumps({"models": "f16", "cases": {"c": case}})).values()
    assert found.request.prompt == f"<{value}>"


def test_an_error_names_the_typed_line_and_the_combination():
    with refused("s.npu.yaml:5", "whole number", "(matrix: n=many, k=1)"):
        cases_of("""
            cases:
              c-{n}:
                matrix: {n: [1, many], k: 1}
                bench:
                  repeats: "{n}"
        """)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("c: {matrix: {n: [1, 2]}, bench: {}}", "also the name of the combination n=1"),
        ("c{n}: {matrix: {n: 0}, bench: {}}", "also the name of the entry"),
        ("c{n}: {matrix: {n: []}, bench: {}}", "at least one"),
        ("c{n}: {matrix: {n: [[1]]}, bench: {}}", "expected one value"),
        ("c{n}: {matrix: [1], bench: {}}", "expected a mapping"),
    ],
)
def test_refusals(entry, words):
    with refused("s.npu.yaml:3", words):
        cases_of(f"cases:\n  c0: {{bench: {{}}}}\n  {entry}")


@pytest.mark.parametrize(
    "entry",
    [
        {"matrix": {axis: list(range(100)) for axis in "abcdefgh"}},
        {"matrix": {"a": list(range(5000))}, "bench": {"args": ["x"] * 1000}},
        {"matrix": {"a": "x" * 100_000}, "generate": "{a}" * 100_000},
    ],
    ids=["combinations", "values", "characters"],
)
def test_limits(entry):
    with refused("s.npu.yaml:1", "limit of"):
        cases_of(json.dumps({"cases": {"c{a}": entry}}))
