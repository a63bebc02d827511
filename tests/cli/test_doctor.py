import json

import pytest

from pytest_npu.cli.main import main


@pytest.mark.parametrize(("results", "is_fault"), [("new/folder", False), ("devices.yaml", True)])
def test_results_must_be_writable(results, is_fault, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "devices.yaml").write_text("adb_servers: []", encoding="utf-8")
    main(["doctor", "--json", "--npu-results", results])
    last = json.loads(capsys.readouterr().out)[-1]
    assert (last["subject"], last["status"] == "fault") == ("this machine", is_fault)
    assert [path.name for path in tmp_path.iterdir()] == ["devices.yaml"]
