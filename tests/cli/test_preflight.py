import json
import re
import shlex
from pathlib import Path

import pytest

from pytest_npu.cli.main import main
from tests.lab import qnn
from tests.lab.qnn_headers import write

MANIFEST = """
runners:
  llama: {kind: llama.cpp, android: build, linux: build}
models:
  plain: {runner: llama, path: m.gguf}
  half: {runner: llama, path: m.gguf, needs: [fp16]}
  there: {runner: llama, path: {device: /data/local/tmp/big.gguf}}
  later:
    runner: llama
    path: later.gguf
    needs: [fp16]
    build: {argv: [touch, built, "{path}"]}
  lost: {runner: llama, path: lost.gguf}
"""


@pytest.fixture
def preflight(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "artifacts/manifest.yaml", MANIFEST)
    write(tmp_path / "artifacts/build/llama-completion", "#!/bin/sh\n")
    write(tmp_path / "artifacts/m.gguf", "weights")

    def run(line):
        status = main(["preflight", *shlex.split(line)])
        return status, "".join(capsys.readouterr())

    return run


def test_the_grid_and_that_no_build_runs(preflight, tmp_path):
    before = set(tmp_path.rglob("*"))
    status, out = preflight("--soc 'Snapdragon 8 Gen 3, SM7675' --soc xelite,8gen3")
    assert status == 1
    assert [re.split(r"\s{2,}", line.strip()) for line in out.splitlines()[:6]] == [
        ["model", "8gen3", "7+gen3", "xelite"],
        ["plain", "ok", "ok", "-"],
        ["half", "ok", "error: fp16-unsupported", "-"],
        ["there", "unknown", "unknown", "-"],
        ["later", "unknown", "error: fp16-unsupported", "-"],
        ["lost", "error: model-file", "error: model-file", "-"],
    ]
    assert set(tmp_path.rglob("*")) == before


def test_json(preflight):
    status, out = preflight("--soc 7+gen3 --npu-model 'h*' --json")
    (finding,) = json.loads(out)
    assert status == 1
    assert finding.items() >= {"model": "half", "soc": "SM7675", "severity": "error"}.items()
    assert all(finding[key] for key in ("cause", "file", "message", "fix"))


def test_what_is_unknown_is_no_failure(preflight):
    status, out = preflight("--soc xelite --os Linux --npu-model later --json")
    assert (status, [(one["os"], one["severity"]) for one in json.loads(out)]) == (
        0,
        [("linux", "unknown")],
    )


def test_an_arch_is_every_soc_of_it(preflight):
    _, out = preflight("--soc v79 --npu-model plain")
    assert out.split() == ["model", "8elite", "sxr2330p", "plain", "ok", "ok"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--soc 8gne3", "8gen3"),
        ("--soc ,", "names no SoC"),
        ("--soc 8gen3 --os andriod", "android"),
        ("--soc 8gen3 --npu-model plian", "plian"),
        ("--soc xelite", "no `windows` folder"),
        ("--soc 8gen3 --npu-manifest other.yaml", "other.yaml"),
    ],
)
def test_checking_nothing_is_never_a_pass(preflight, line, said):
    status, out = preflight(line)
    assert status == 2
    assert said in out


def test_the_example_in_the_manual(preflight, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/preflight.md").read_text(encoding="utf-8")
    command, shown = re.search(r"\$ pytest-npu preflight (.*)\n([^`]*)", page).groups()
    write(tmp_path / "artifacts/manifest.yaml", re.search(r"```yaml\n([^`]*)", page)[1])
    write(tmp_path / "artifacts/build/my_llm", "#!/bin/sh\n")
    for name, soc, model in (("chat", "8gen2", "fp16"), ("coder", "7+gen3", "w8a8")):
        binary = qnn.context_binary(soc, model=model)
        write(tmp_path / f"artifacts/models/{name}.bin", binary.read_bytes())
    monkeypatch.setenv("QNN_SDK_ROOT", str(qnn.libraries("aarch64")))
    monkeypatch.syspath_prepend(qnn.host_sdk().parent)  # as the `qnn` extra would be
    status, out = preflight(command)
    assert status == 1
    assert out.replace(f"{tmp_path}/", "").split() == shown.split()
