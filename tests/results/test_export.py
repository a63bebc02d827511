import csv

import pytest

from tests.results.made import failed, result, write_run


def exported(command, tmp_path, *results):
    write_run(tmp_path, *results)
    assert command("report", ".", "--csv", "out.csv")[0] == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_for_each_case_and_no_0_for_the_unknown(command, tmp_path):
    rows = exported(command, tmp_path, result(), failed("b"))
    assert [(row["target"], row["decode_tps"], row["cause"]) for row in rows] == [
        ("8gen3", "100.0", ""),
        ("8gen3", "", "crash"),
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t=A1", "'=A1"),
        (" +1", "'+1"),
        ("-A1", "'-A1"),
        ("@A1", "'@A1"),
        ("0123456", "'0123456"),
        ("12e4567", "'12e4567"),
        ("2.30", "'2.30"),
        ('a,"b"\n=中文', 'a,"b" =中文'),
    ],
)
def test_text_stays_text(command, tmp_path, text, cell):
    assert exported(command, tmp_path, result(device=text))[0]["device"] == cell
