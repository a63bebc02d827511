import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.config import limits
from pytest_npu.config.devices import load_farm
from pytest_npu.config.expect import ExpectEntry
from pytest_npu.config.suite import CaseEntry, load_suite
from pytest_npu.config.yaml_reader import read_yaml
from pytest_npu.core.errors import ConfigError
from tests.config.support import only_case, refused, write

FARM = "devices:\n  手机 1:\n    adb: ABC\n    tags: [perf]\nlease: {wait: 90s}\n"


def farm(content):
    return load_farm(write("d.yaml", content))


@pytest.mark.parametrize(
    "saved",
    [
        FARM.encode("utf-8-sig"),
        FARM.encode("utf-16"),
        FARM.replace("\n", "\r\n").encode(),
        FARM.replace("\n", "  \n").encode(),
        FARM.rstrip().encode(),
        f"{FARM}---\n".encode(),
    ],
)
def test_how_a_file_was_saved_makes_no_difference(saved):
    assert farm(saved) == farm(FARM)


@pytest.mark.parametrize(
    "typed", ["0123456", "1e5", "12:30", "no", "4.10", "0x1F", "1_000", ".inf"]
)
def test_yaml_guesses_nothing(typed):
    assert farm(f"devices:\n  a:\n    adb: {typed}").devices[0].adb == typed
    assert only_case(f"generate: x, expect: {{contains: {typed}}}").expect.contains == (typed,)


def test_null_is_text_where_text_is_expected():
    assert only_case("generate: x, expect: {contains: null}").expect.contains == ("null",)


def test_anchors_merges_and_free_keys():
    devices = farm("""
        x-a: &a {tags: one, store_max: 1GB}
        devices:
          x-b: &b {tags: two, soc: 8295}
          x-note: any text
          x-elite: {<<: [*a, *b], adb: A, store_max: 2GB, x-owner: anyone}
    """).devices
    assert [(d.name, d.tags, d.store_max, d.soc.id) for d in devices] == [
        ("x-elite", {"one"}, 2_000_000_000, "sa8295")
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("devices:\n  a:\n    adb: A\n    tgas: x", 4, "unknown key 'tgas'; did you mean 'tags'?"),
        ("Devices: {}", 1, "did you mean 'devices'?"),
        ("devices:\n  a: {adb: A}\n  a: {adb: B}", 3, "repeated key 'a'; it is first on line 2"),
        ("devices:\n  a: {adb: A, quarantine: loose, bad}", 2, "comma needs quotes"),
        ("devices:\n  a: {adb:A}", 2, "space after the colon"),
        ("devices:\n\ta: 1", 2, "not tabs"),
        ('#\ndiscover: "C:\\Users"', 2, "single quotes"),
        ("devices: {a: {ssh: h, workdir: ${X}}}", 1, "in quotes"),
        ("discover:\N{NO-BREAK SPACE}no\nlease: {}", 2, "on line 1, a no-break space"),
        ("adb_servers: [*x]", 1, "no anchor &x"),
        ("x-a: &a [*a]", 1, "no anchor &a"),
        ("discover: !!python/name:os.getcwd", 1, "unknown tag"),
        ("discover: no\n---\ndiscover: yes", 3, "second document"),
        ("<<: text", 1, "takes a mapping"),
        ("[a]: b", 1, "key must be text"),
        ("- a", 1, "expected a mapping"),
        ("devices: [a]", 1, "expected a mapping"),
        ("#\ndiscover:", 2, "value is missing"),
        ("discover: [yes]", 1, "expected one value"),
        (b"\n# caf\xe9\ndiscover: no", 2, "save it as UTF-8"),
    ],
)
def test_errors_name_the_line_and_the_cause(text, line, words):
    with refused(f"d.yaml:{line}", words):
        farm(text)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "none.yaml", tmp_path):
        with refused(path.name, "cannot be read"):
            load_farm(path)


def _bomb(first, wrap, levels):
    lines = [f"x-{n}: &a{n} {wrap.replace('@', f'*a{n - 1}')}" for n in range(1, levels)]
    return "\n".join([f"x-0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    "text",
    [
        "#" * (limits.YAML_BYTES + 1),
        "devices: {a: {adb: " + "A" * 256 + "}}",
        "x-a: " + "[" * 100_000,
        _bomb("[a]", "[@, @, @, @, @, @, @, @, @]", 12),
        _bomb("{a: b}", "{<<: [@, @, @, @, @, @]}", 12),
        _bomb("a" * 100_000, "[@, @, @, @, @, @, @, @, @]", 5),
        _bomb("[a]", "[@]", 50),
    ],
    ids=["size", "name", "nesting", "aliases", "merges", "long-aliases", "nested-aliases"],
)
def test_limits(text):
    with pytest.raises(ConfigError, match="limit of"):
        farm(text)


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=12)
TREES = st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@given(TREES, st.booleans())
def test_what_pyyaml_writes_is_read_back(tree, flow):
    text = yaml.safe_dump({"key": tree}, default_flow_style=flow)
    assert read_yaml(write("any.yaml", text.encode())) == {"key": tree}


WORDS = st.sampled_from(
    [*CaseEntry.model_fields, *ExpectEntry.model_fields, "min", "8gen3", "{n}", "n", "5%", "x-a"]
)
SUITES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(SUITES, WORDS)
def test_any_shape_is_loaded_or_refused_with_a_line(value, key):
    for suite in (value, {"cases": {"c": {"generate": "x", key: value}}}):
        try:
            place = load_suite(write("s.yaml", json.dumps(suite))).file.place.where
        except ConfigError as error:
            place = error.where
        assert place == "s.yaml:1"
