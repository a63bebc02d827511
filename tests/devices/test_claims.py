import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.core.errors import FarmFault
from pytest_npu.devices.claims import Claim, Claims, decode
from pytest_npu.devices.systems.base import LeaseView

ANN, BOB = Claim("a", "ann@desk").lasting(120, 1000), Claim("b", "ci@rack").lasting(120, 1000)


@pytest.mark.parametrize(
    ("boot_id", "uptime", "held"),
    [("one", 1119, True), ("one", 1120, False), ("two", 1050, False), ("one", 20, False)],
)
def test_a_claim_ends_with_its_time_or_with_a_reboot(boot_id, uptime, held):
    claims = Claims(active=ANN, boot_id="one").live(LeaseView(None, boot_id, uptime))
    assert (claims.blocker(BOB) == ANN) is held


def test_the_first_in_line_goes_first_but_not_before_the_one_who_reserved():
    assert Claims(waiting=(ANN, BOB)).blocker(BOB) == ANN
    assert Claims(waiting=(ANN, BOB)).blocker(ANN) is None
    reserved = Claims(reserved=Claim("hold", "ann@desk"), waiting=(BOB,))
    assert (reserved.blocker(ANN), reserved.blocker(BOB)) == (None, reserved.reserved)


@given(st.text())
def test_any_holder_is_one_line_of_ascii_that_reads_back(holder):
    claims = Claims(active=Claim("t", holder), waiting=(BOB,), boot_id="one")
    text = claims.encode()
    assert text.isascii()
    assert "\n" not in text
    assert decode(text) == claims


@given(st.text())
def test_a_torn_file_holds_nobody_up(text):
    assert decode(Claims(active=ANN).encode()[:40] + text).active is None


def test_a_newer_format_is_left_alone():
    with pytest.raises(FarmFault, match="newer"):
        decode('{"version": 2}')
