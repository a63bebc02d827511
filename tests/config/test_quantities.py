import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.config import quantities as q


@pytest.mark.parametrize(
    ("parse", "typed", "value"),
    [
        (q.size, "2GB", 2 * 10**9),
        (q.size, "2 GiB", 2 * 2**30),
        (q.size, "1.5g", 3 * 2**29),
        (q.size, "2000000", 2_000_000),
        (q.mebibytes, "2 GiB", 2048),
        (q.mebibytes, "2500", 2500),
        (q.ram_gigabytes, "12GB", 12),
        (q.duration, "90s", 90),
        (q.duration, "90", 90),
        (q.duration, "5 Min", 300),
        (q.duration, "1h30m", 5400),
        (q.duration, "1 hour 30 minutes", 5400),
        (q.duration, "500ms", 0.5),
        (q.milliseconds, "1.5s", 1500),
        (q.share, "90 %", 0.9),
        (q.share, "1", 1),
        (q.change, "7%", 0.07),
        (q.change, "\N{MINUS SIGN}12%", -0.12),
        (q.change, "0.05", 0.05),
        (q.integer, "010", 10),
        (q.integer, "1e3", 1000),
        (q.celsius, "36 °C", 36),
    ],
)
def test_units(parse, typed, value):
    assert parse(typed) == value


@pytest.mark.parametrize(
    ("parse", "typed"),
    [
        *((q.number, typed) for typed in ("nan", ".nan", "inf", "1e999", "1,5", "", "12 apples")),
        (q.size, "100"),
        (q.duration, "12:30"),
        (q.duration, "1h30"),
        (q.share, "90"),
        (q.change, "5"),
        (q.change, "1"),
        (q.integer, "1.5"),
    ],
)
def test_what_is_ambiguous_or_not_finite_is_refused(parse, typed):
    with pytest.raises(ValueError, match=r"expected|unit|% sign"):
        parse(typed)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_finite_number_is_read_back(value):
    assert q.number(repr(value)) == value


@given(st.text("0123456789.,e+-_ %hmsgb", max_size=12))
def test_a_parser_gives_a_finite_number_or_refuses(typed):
    for parse in (q.number, q.integer, q.size, q.duration, q.share, q.change, q.mebibytes):
        with suppress(ValueError):
            assert math.isfinite(parse(typed))
