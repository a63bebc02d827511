import subprocess
import sys
from pathlib import Path

import pytest

from pytest_npu.config.project import Project
from pytest_npu.core.options import PATH_OPTIONS
from tests.config.support import refused, write

CONFIGS = {
    "pytest.ini": "[pytest]\nnpu_devices = lab/100%.yaml",
    ".pytest.ini": "\N{BYTE ORDER MARK}[pytest]\r\nnpu_devices = lab\\100%.yaml\r\n",
    "tox.ini": "[pytest]\nnpu_devices = ${UNSET:-lab}/100%.yaml",
    "setup.cfg": "[tool:pytest]\nnpu_devices = lab/100%.yaml",
    "pytest.toml": "[pytest]\nnpu_devices = 'lab/100%.yaml'",
    "pyproject.toml": "[tool.pytest.ini_options]\nnpu_devices = 'lab/100%.yaml'",
    "./pyproject.toml": "[tool.pytest]\nnpu_devices = 'lab/100%.yaml'",
}


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in PATH_OPTIONS:
        monkeypatch.delenv(f"NPU_{name.upper()}", raising=False)


@pytest.mark.parametrize("name", CONFIGS)
def test_any_pytest_config_marks_the_root_and_gives_keys(name, tmp_path):
    write(name, CONFIGS[name])
    project = Project.locate(tmp_path / "a/b", {})
    assert (project.root, project.devices) == (tmp_path, tmp_path / "lab/100%.yaml")


@pytest.mark.parametrize("mark", ["devices.yaml", "devices.yml", "artifacts/manifest.yaml"])
def test_the_nearest_mark_wins_and_other_tools_files_are_none(mark, tmp_path):
    write("pytest.ini", "")
    write(f"a/{mark}", "")
    write("a/b/pyproject.toml", "[tool.ruff]")
    write("a/b/setup.cfg", "[metadata]")
    root, project = tmp_path / "a", Project.locate(tmp_path / "a/b", {})
    devices = root / mark if "devices" in mark else None
    defaults = (root / "artifacts/manifest.yaml", root / "npu-results", None, None, None)
    assert project == Project(root, devices, *defaults)


def test_option_then_variable_then_key(tmp_path, monkeypatch):
    write("p/pytest.ini", "[pytest]\nnpu_manifest = key\nnpu_rules = key\nnpu_results = key")
    monkeypatch.setenv("NPU_MANIFEST", "variable")
    monkeypatch.setenv("NPU_RULES", "variable")
    monkeypatch.setenv("NPU_RESULTS", "")
    project = Project.locate(tmp_path / "p", {"manifest": Path("~/option")})
    assert project.manifest == Path.home() / "option"
    assert (project.rules, project.results) == (tmp_path / "variable", tmp_path / "p/key")


@pytest.mark.parametrize("text", ["[pytest", "[pytest]\nnpu_devices = ['a']"])
def test_a_broken_config(text, tmp_path):
    write("pytest.toml", text)
    with refused("pytest.toml"):
        Project.locate(tmp_path, {})


def test_it_imports_nothing_heavy():
    code = "import sys, pytest_npu.config.project; print({'pydantic', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
