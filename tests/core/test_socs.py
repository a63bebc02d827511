import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.core.errors import ConfigError
from pytest_npu.core.figures import known
from pytest_npu.core.socs import all_socs, find_soc
from pytest_npu.core.target import parse_target


def test_no_name_belongs_to_two_socs():
    for soc in all_socs():
        for name in (soc.part, soc.id, soc.name, *soc.aliases, *soc.other_parts):
            assert find_soc(name) == soc


@pytest.mark.parametrize(
    ("typed", "target"),
    [
        ("Snapdragon® 8 Gen 3 Mobile Platform", "8gen3"),
        ("sm8650-AC", "8gen3"),
        ("8-gen-3@Android", "8gen3"),
        ("7 Plus Gen 3", "7+gen3"),
        ("8s gen 3", "8sgen3"),
        ("X1E-80-100", "xelite"),
        ("xelite@linux", "xelite@linux"),
        ("8295", "sa8295"),
        (" HOST ", "host"),
    ],
)
def test_a_target_has_one_id_however_it_is_spelt(typed, target):
    assert parse_target(typed).id == target


@given(st.text())
def test_any_name_gives_a_target_that_reads_back_or_a_clear_error(text):
    try:
        target = parse_target(text)
    except ConfigError:
        return
    assert parse_target(target.id) == target


def test_a_figure_that_was_not_measured_is_absent():
    given = {
        "decode_tps": 0,
        "prefill_tps": float("inf"),
        "ttft_ms": None,
        "perplexity": float("nan"),
    }
    assert known(**given, npu_weight_share=0) == {"npu_weight_share": 0}
