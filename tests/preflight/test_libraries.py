"""The set of QNN libraries, with the real ones."""

import shutil
from dataclasses import replace
from pathlib import PurePosixPath

import pytest

from pytest_npu.artifacts.bundle import make_bundle
from pytest_npu.core.model import Model, OnDevice, Runner
from pytest_npu.core.target import parse_target
from pytest_npu.preflight.check import check
from pytest_npu.qnn.libraries import QnnNames
from tests.lab import qnn
from tests.lab.qnn_headers import GLIBC_X64, elf, write
from tests.preflight.verdicts import BOX, PHONE, verdicts

SKEL = "libQnnHtpV75Skel.so"


@pytest.fixture
def copy_of(tmp_path):
    def copy(system, arch, without=()):
        source = qnn.libraries("win_arm64" if system == "windows" else "aarch64")
        (tmp_path / "sdk").mkdir()
        for name in set(QnnNames.of(system, arch).all()) - set(without):
            shutil.copy(source / name, tmp_path / "sdk")
        return tmp_path / "sdk"

    return copy


def test_whole_sets_pass(bundle):
    assert check(bundle("8gen3@linux", sdk=qnn.libraries("aarch64"))) == []
    assert check(bundle("xelite", sdk=qnn.libraries("win_arm64")), BOX) == []


@pytest.mark.parametrize("name", [SKEL, "libQnnHtpV75Stub.so"])
def test_a_missing_skel_or_stub(bundle, copy_of, name):
    (finding,) = check(bundle("8gen3@linux", sdk=copy_of("linux", 75, [name])))
    assert (verdicts([finding]), finding.file) == (["error skel-load-failed"], name)


@pytest.mark.parametrize(
    ("without", "device", "severities"),
    [
        (["libQnnHtpV73Skel.so"], None, ["warning"]),
        (["libQnnHtpV73Skel.so"], BOX, ["error"]),
        (["libQnnHtpV73Skel.so", "QnnHtpV73Stub.dll"], BOX, ["warning", "warning"]),
        (["libqnnhtpv73.cat"], BOX, ["warning"]),
    ],
)
def test_windows_can_fall_back_on_its_driver(bundle, copy_of, without, device, severities):
    findings = check(bundle("xelite", sdk=copy_of("windows", 73, without)), device)
    assert verdicts(findings) == [f"{severity} skel-load-failed" for severity in severities]
    assert "driver's own QNN" in findings[0].message


@pytest.mark.parametrize("name", [SKEL, "libQnnHtpV75Stub.so", "libQnnHtp.so"])
def test_mixed_builds(bundle, copy_of, name):
    sdk = copy_of("linux", 75)
    shutil.copy(qnn.libraries("aarch64", "2.47") / name, sdk)
    (finding,) = check(bundle("8gen3@linux", sdk=sdk))
    assert verdicts([finding]) == ["error sdk-version-mismatch"]
    assert f"{name} is v2.47.0" in finding.message
    assert "v2.51.0" in finding.message


def test_a_renamed_skel(bundle, copy_of):
    sdk = copy_of("linux", 75)
    shutil.copy(qnn.libraries("aarch64") / "libQnnHtpV79Skel.so", sdk / SKEL)
    assert verdicts(check(bundle("8gen3@linux", sdk=sdk))) == ["error skel-load-failed"]


def test_a_truncated_skel(bundle, copy_of):
    sdk = copy_of("linux", 75)
    write(sdk / SKEL, (sdk / SKEL).read_bytes()[:1_000_000])
    assert verdicts(check(bundle("8gen3@linux", sdk=sdk))) == ["error skel-load-failed"]


@pytest.mark.usefixtures("can_read")
def test_the_hexagon_system_library_copied_over_the_cpus(bundle, copy_of):
    sdk = copy_of("linux", 75)
    write(sdk / "libQnnSystem.so", elf("hexagon", arch=75))
    (finding,) = check(bundle("8gen3@linux", qnn.context_binary(), sdk=sdk))
    assert verdicts([finding]) == ["error library-missing"]
    assert "hexagon" in finding.fix
    assert verdicts(check(bundle("8gen3@linux", sdk=sdk))) == ["warning library-missing"]


def test_no_libraries_at_all(bundle):
    chosen = bundle(uses_qnn=True)
    assert verdicts(check(chosen, PHONE)) == ["error library-missing"]

    board = bundle("qcs6490", uses_qnn=True)
    assert verdicts(check(board)) == ["unknown library-missing"]
    assert verdicts(check(board, replace(PHONE, os="linux"))) == ["error library-missing"]
    has_its_own = replace(PHONE, libraries=frozenset({"libQnnHtp.so"}))
    assert verdicts(check(chosen, has_its_own)) == ["unknown library-missing"]
    there = replace(chosen.runner, folders=OnDevice(PurePosixPath("/runner")))
    unseen = verdicts(check(replace(chosen, runner=there)))
    assert unseen == ["unknown library-missing", "unknown unknown"]


def test_a_model_on_the_cpu_needs_none_of_them(bundle):
    assert check(bundle(uses_qnn=True, backend="cpu")) == []


def test_libraries_that_are_opened_at_run_time_are_never_refused_for_their_machine(bundle):
    chosen = bundle(sdk=qnn.libraries("aarch64"), program=elf("x86_64", loader=GLIBC_X64))
    emulator = replace(PHONE, machines=("x86_64",), loaders=frozenset({GLIBC_X64}))
    assert verdicts(check(chosen, emulator)) == ["warning wrong-executable"]
    assert "linux" in check(bundle(sdk=qnn.libraries("aarch64")), PHONE)[0].message


@pytest.mark.parametrize(
    ("soc", "backend", "expected"),
    [
        ("8gen3", "npu", []),
        ("8elite", "npu", ["error skel-load-failed"]),
        ("8elite", "cpu", []),
        ("sa8295", "npu", ["error soc-unsupported"]),
    ],
)
def test_llama_cpps_own_skel(tmp_path, soc, backend, expected):
    write(tmp_path / "build/llama-completion", "#!/bin/sh\n")
    write(tmp_path / "build/libggml-htp-v75.so", elf("hexagon", arch=75))
    runner = Runner("llama", "llama.cpp", (tmp_path / "build",))
    model = Model("m", runner, write(tmp_path / "m.gguf", "weights"), backend)
    assert verdicts(check(make_bundle(parse_target(soc), runner, model))) == expected
