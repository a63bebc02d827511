import pytest

from pytest_npu.artifacts.bundle import make_bundle
from pytest_npu.core.model import CommandTemplate, Model, Runner
from pytest_npu.core.target import parse_target
from tests.lab import qnn
from tests.lab.qnn_headers import write


@pytest.fixture
def can_read(monkeypatch):
    monkeypatch.setenv("QNN_SDK_ROOT", str(qnn.host_sdk()))


@pytest.fixture
def bundle(tmp_path):
    """For a `command` runner in tmp_path/build whose program, `run`, is a script by default."""

    def make(soc="8gen3", path=None, *, sdk=None, program="#!/bin/sh\n", uses_qnn=None, **model):
        target = parse_target(soc)
        if program:
            write(tmp_path / "build" / ("run.exe" if target.os == "windows" else "run"), program)
        runner = Runner(
            "mine",
            "command",
            (tmp_path / "build",),
            qnn=bool(sdk) if uses_qnn is None else uses_qnn,
            commands={"generate": CommandTemplate(("run",), {"decode_tps": "(.*)"})},
        )
        path = path or write(tmp_path / "weights.txt", "weights")
        return make_bundle(target, runner, Model("m", runner, path, qnn_sdk=sdk, **model))

    return make
