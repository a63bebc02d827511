"""In a project with no NPU test, the plugin keeps out of the way."""

import pytest

NOTHING_HEAVY = """
    import sys

    def test_it():
        heavy = {"adbutils", "paramiko", "pydantic", "yaml", "rich", "pytest_npu.session"}
        assert not heavy & set(sys.modules)
"""


@pytest.mark.parametrize("arguments", [[], ["-n", "1"]])
def test_it_imports_and_writes_nothing_beside_a_stray_devices_file(project, arguments):
    project.write("devices.yaml", "not: [ours")
    project.write("test_it.py", NOTHING_HEAVY)
    before = set(project.root.parent.rglob("*"))

    ended = project.pytest(
        "-p", "no:cacheprovider", *arguments, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )

    assert ended.status == 0
    assert "= npu =" not in ended.out
    assert {path.suffix for path in set(project.root.parent.rglob("*")) - before} == {".log"}


def test_another_plugin_may_own_soc(project):
    project.scripted()
    project.suite()
    project.write(
        "conftest.py", "def pytest_addoption(parser): parser.addoption('--soc', type=int)"
    )
    project.write("test_it.py", "def test_it(pytestconfig): assert pytestconfig.option.soc == 7")
    ended = project.pytest("--soc", "7", "--npu-soc", "host")
    assert ended.status == 0
    assert "2 passed" in ended.out


def test_collection_needs_no_device_and_no_model_file_and_writes_nothing(project):
    project.scripted({"big": {"path": "${NOT_SET}/big.bin"}})
    project.suite()
    ended = project.pytest("--collect-only", "-q", "--soc", "SM8650,xelite@linux")
    assert ended.status == 0
    assert "suites/main.npu.yaml::capital[8gen3-big]" in ended.out
    assert "suites/main.npu.yaml::capital[xelite@linux-big]" in ended.out
    assert not (project.root / "npu-results").exists()


def test_path_options_have_ini_keys(project):
    project.scripted()
    project.suite()
    (project.root / "artifacts").rename(project.root / "elsewhere")
    project.write(
        "pytest.ini", "[pytest]\nnpu_manifest = elsewhere/manifest.yaml\nnpu_results = out"
    )
    ended = project.pytest("--soc", "host", "--npu-build-id", "nightly 7")
    assert (ended.status, ended.folder.parent) == (0, project.root / "out")
    assert ended.run.start.build_id == "nightly 7"
    assert {"results.jsonl", "junit.xml", "report.html", "logs"} == {
        path.name for path in ended.folder.iterdir()
    }
