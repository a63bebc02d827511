import json
from pathlib import Path

import pytest

from pytest_npu.core.case import CaseKey
from tests.results.made import SUITE, result
from tests.results.signoff.release import (
    complete,
)

PYTHON_TESTS = """
import pytest

@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.npu(soc="8gen3")
def test_counts(npu_model, n): ...

def test_needs_no_device(): ...
"""


def test_python_tests_are_required_even_where_pytest_would_deselect_them(signoff, runs, command):
    def python_case(name):
        return result(key=CaseKey("suites/test_it.py", name, "8gen3", "small"), check="python")

    Path("suites/test_it.py").write_text(PYTHON_TESTS, encoding="utf-8")
    Path("suites/test_shy.py").write_text("import pytest\npytest.importorskip('absent')", "utf-8")
    Path("pytest.ini").write_text("[pytest]\naddopts = -k 'not 2' --npu-model large", "utf-8")
    Path("signoff.yaml").write_text("socs: 8gen3\nmodels: small\nsuites: suites", "utf-8")
    runs(*complete(), python_case("test_counts[1]"))
    status, printed = command("signoff", "runs", "--json")
    unseen, missing = json.loads(printed)["reasons"]
    assert status == 3
    assert unseen.startswith("suites/test_shy.py skipped at collection")
    assert missing.startswith("suites/test_it.py::test_counts[2][8gen3-small]: no-result: missing")


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [("def test_it(): ...", 3, "has no NPU test"), ("import absent", 2, "No module named")],
)
def test_a_python_file_that_shows_nothing_is_not_a_go(signoff, runs, command, source, status, said):
    Path("test_it.py").write_text(source, encoding="utf-8")
    Path("signoff.yaml").write_text(
        f"socs: 8gen3\nmodels: small\nsuites: [{SUITE}, test_it.py]", "utf-8"
    )
    runs(*complete())
    found, printed = command("signoff", "runs")
    assert found == status
    assert said in printed
