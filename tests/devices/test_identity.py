import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.core.socs import all_socs
from pytest_npu.devices.identity import identify

MODEL, MAKER = "ro.soc.model", "ro.soc.manufacturer"
PLATFORM, SKU = "ro.board.platform", "ro.boot.product.vendor.sku"


def verdict(os, facts):
    identity = identify(os, facts)
    return identity.soc.part if identity.soc else "foreign" if identity.foreign else "cannot tell"


def test_real_devices(shared):
    for line in (shared / "data/identity.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        assert verdict(row["os"], row["facts"]) == (row["expected_model"] or "foreign"), row


def test_every_part_number_and_soc_id_in_the_table():
    for soc in all_socs():
        for part in (soc.part, *soc.other_parts):
            assert identify("android", {MODEL: part}).soc == soc
            assert identify("linux", {"compatible": f"acme,board qcom,{part.lower()}"}).soc == soc
        for number in map(str, soc.linux_soc_ids):
            assert identify("android", {"soc_id": number}).soc == soc
            assert identify("linux", {"soc_id": number}).soc == soc


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({MODEL: " sm8650-AC\n"}, "SM8650"),
        ({MODEL: "SM8650Q"}, "SM8650"),
        ({MODEL: "SA8650P"}, "SA8650"),
        ({MODEL: "Snapdragon 8+ Gen 1"}, "SM8475"),
        ({MODEL: "SM7325", "soc_id": "498"}, "QCS6490"),
        ({MODEL: "CQ9999", "soc_id": "705"}, "SM8750"),
        ({MODEL: "unknown", PLATFORM: "taro", SKU: "cape"}, "SM8475"),
        ({PLATFORM: "crow"}, "SM7550"),
        ({PLATFORM: "taro"}, "cannot tell"),
        ({PLATFORM: "pineapple", SKU: "cliffs"}, "cannot tell"),
        ({PLATFORM: "msmnile"}, "cannot tell"),
        ({MODEL: "SM9050", SKU: "canoe"}, "cannot tell"),
        ({MODEL: "QCS9999"}, "cannot tell"),
        ({}, "cannot tell"),
        ({MODEL: "SM4450", PLATFORM: "parrot"}, "foreign"),
        ({MAKER: "Mediatek", "soc_id": "557"}, "foreign"),
    ],
)
def test_android(facts, expected):
    assert verdict("android", facts) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Snapdragon(R) X 10-core X1P64100 @ 3.40 GHz", "SC8380XP"),
        ("Snapdragon® X Elite - X1E-84-100", "SC8380XP"),
        ("Snapdragon(R) X Elite - X1E001DE - Qualcomm(R) Oryon(TM) CPU", "SC8380XP"),
        ("Snapdragon(R) X2 Elite Extreme - X2E96100 - Qualcomm Oryon(TM) CPU", "SC8480XP"),
        ("Microsoft SQ3 @ 3.0 GHz", "SC8280X"),
        ("Snapdragon (TM) 7c+ Gen 3 @ 2.40 GHz", "SC7280X"),
        ("Snapdragon(R) X3 Elite - X3E80100", "cannot tell"),
        ("Snapdragon Compute Platform", "cannot tell"),
        ("", "cannot tell"),
        ("Microsoft SQ2 @ 3.15 GHz", "foreign"),
        ("Snapdragon (TM) 8cx Gen 2 @ 3.0 GHz", "foreign"),
        ("13th Gen Intel(R) Core(TM) i7-1365U", "foreign"),
    ],
)
def test_windows(name, expected):
    assert verdict("windows", {"ProcessorNameString": name}) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"compatible": "qcom,qcs6490-rb3gen2\0qcom,qcm6490\0"}, "QCS6490"),
        ({"compatible": "lenovo,thinkpad-t14s qcom,x1e78100 qcom,x1e80100"}, "SC8380XP"),
        ({"machine": "SA8775P"}, "SA8775"),
        ({"compatible": "qcom,newchip"}, "cannot tell"),
        ({"family": "Freescale i.MX", "soc_id": "557"}, "cannot tell"),
        ({"compatible": "qcom,qrb5165-rb5 qcom,sm8250"}, "foreign"),
        ({"compatible": "raspberrypi,5-model-b brcm,bcm2712", "soc_id": "557"}, "foreign"),
    ],
)
def test_linux(facts, expected):
    assert verdict("linux", facts) == expected


@given(
    st.sampled_from(["android", "windows", "linux"]),
    st.dictionaries(
        st.sampled_from([MODEL, PLATFORM, SKU, "soc_id", "compatible", "ProcessorNameString"]),
        st.text(),
    ),
)
def test_any_report_gets_a_consistent_answer(os, facts):
    identity = identify(os, facts)
    assert not (identity.soc and identity.foreign)
