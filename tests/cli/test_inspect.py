import json
import re
import shlex
from pathlib import Path

import pytest

from pytest_npu.cli.main import main
from tests.lab import qnn
from tests.lab.qnn_headers import ANDROID, elf, write
from tests.lab.qnn_pte import write_pte


@pytest.fixture
def inspect(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("QNN_SDK_ROOT", raising=False)

    def run(*words):
        status = main(["inspect", *map(str, words)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("named_in", ["option", "variable", "manifest"])
def test_json(inspect, tmp_path, monkeypatch, named_in):
    if named_in == "variable":
        monkeypatch.setenv("QNN_SDK_ROOT", str(qnn.host_sdk()))
    elif named_in == "manifest":
        write(tmp_path / "artifacts/manifest.yaml", f"qnn_sdk: {qnn.host_sdk()}")
    option = ["--qnn-sdk", qnn.host_sdk()] if named_in == "option" else []
    status, out = inspect(qnn.context_binary(sdk="2.47"), "--json", *option)
    expected = {"kind": "context_binary", "sdk": "2.47.0", "soc_model": 57, "arch": "v75"}
    assert status == 0
    assert json.loads(out).items() >= {**expected, "vtcm_mb": 4}.items()


def test_a_folder(inspect, tmp_path):
    write(tmp_path / "build/[bold]run", elf(loader=ANDROID))
    write(tmp_path / "build/.git/HEAD", "")
    write(tmp_path / "build/qnn/a.bin", qnn.context_binary().read_bytes())
    status, out = inspect("build", "--qnn-sdk", qnn.host_sdk())
    rows = [line.split() for line in out.splitlines()[1:]]
    assert (status, len(rows), rows[0][:2]) == (0, 2, ["[bold]run", "program"])
    assert {"qnn/a.bin", "2.51.0", "SM8650", "v75"} <= set(rows[1])


def test_a_damaged_file_gives_a_message_and_status_1(inspect, tmp_path):
    status, out = inspect(write(tmp_path / "run", elf(loader=ANDROID, tail=bytes(99))[:-9]))
    assert status == 1
    assert "truncated" in out


@pytest.mark.parametrize("words", [["nothing"], [".", "--qnn-sdk", "nothing"]])
def test_a_path_that_is_not_there(inspect, words):
    status, out = inspect(*words)
    assert status == 2
    assert "nothing" in out


def test_the_example_in_the_manual(inspect, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/preflight.md").read_text(encoding="utf-8")
    command, shown = re.search(r"\$ pytest-npu inspect (.*)\n([^`]*)", page).groups()
    monkeypatch.setenv("QNN_SDK_ROOT", str(qnn.host_sdk()))
    write_pte(tmp_path / "qwen3.pte", qnn.context_binary(), context_length=1024)
    assert inspect(*shlex.split(command)) == (0, shown)
