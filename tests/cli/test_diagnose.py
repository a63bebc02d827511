import json
import os
import subprocess
import sys

import pytest

from pytest_npu.cli.main import main

LOG = "模型 <E> Request feature arch with value 79 unsupported\r\nAborted\r\n"


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "运行 1.log").write_bytes(LOG.encode("utf-16"))
    (tmp_path / "empty.log").touch()
    return "运行 1.log"


def test_a_file_as_json(log, capsys):
    assert main(["diagnose", log, "--json", "--soc", "8 Gen 3"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["cause"] == "soc-mismatch"
    assert found["evidence"].startswith("模型 <E> Request")
    assert "Hexagon v75" in found["fix"]


def test_stdin_to_a_pipe_with_a_narrow_encoding(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", "from pytest_npu.cli.main import main; main(['diagnose'])"],
        input=LOG.encode("utf-16"),
        capture_output=True,
        cwd=tmp_path,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        check=True,
    )
    assert done.stdout.split()[:4] == [b"cause:", b"soc-mismatch", b"evidence:", rb"\u6a21\u578b"]


@pytest.mark.parametrize("code", ["3221225781", "-1073741515", "0xC0000135", "c0000135"])
def test_each_spelling_of_an_exit_code(log, capsys, code):
    main(["diagnose", "empty.log", "--exit-code", code])
    assert "cause:    library-missing" in capsys.readouterr().out


@pytest.mark.parametrize("code", ["segv", "", "0x1C0000005", "4294967296"])
def test_a_bad_exit_code(log, capsys, code):
    with pytest.raises(SystemExit, match="2"):
        main(["diagnose", log, "--exit-code", code])
    assert "not a 32-bit exit status" in capsys.readouterr().err


def test_own_rules(log, tmp_path, capsys):
    rules = "rules: [{cause: none, match: with value 79, example: with value 79}]"
    (tmp_path / "rules.yaml").write_text(rules, encoding="utf-8")
    main(["diagnose", log, "--npu-rules", "rules.yaml"])
    assert "cause:    crash" in capsys.readouterr().out


@pytest.mark.parametrize("words", [["absent.log"], ["."], ["empty.log", "--npu-rules", "absent"]])
def test_a_file_that_cannot_be_read(log, capsys, words):
    assert main(["diagnose", *words]) == 2
    assert words[-1] in capsys.readouterr().err
