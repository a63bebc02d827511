"""Programs against what a device reports, and against no device."""

from dataclasses import replace

import pytest

from pytest_npu.artifacts.bundle import make_bundle
from pytest_npu.core.facts import DeviceFacts
from pytest_npu.core.model import Model, Runner
from pytest_npu.core.requests import Generate, Perplexity, Run
from pytest_npu.core.target import parse_target
from pytest_npu.preflight.check import check
from tests.lab.qnn_headers import ANDROID, GLIBC_ARM64, GLIBC_X64, elf, pe, write
from tests.preflight.verdicts import BOX, PHONE, verdicts

X64_PHONE = replace(PHONE, machines=("x86_64",), loaders=frozenset({GLIBC_X64}))
X64_BOX = replace(BOX, machines=("x86_64",))
SILENT = DeviceFacts("android", PHONE.soc)
WRONG, DOUBTFUL = ["error wrong-executable"], ["warning wrong-executable"]

PAIRS = {
    "android": (elf(loader=ANDROID, needed=["libc.so"]), PHONE, [], []),
    "no loader": (elf(), PHONE, [], []),
    "script": ("#!/system/bin/sh\n", PHONE, [], []),
    "x86-64": (elf("x86_64", loader=GLIBC_X64), PHONE, WRONG, DOUBTFUL),
    "glibc": (elf(loader=GLIBC_ARM64), PHONE, WRONG, DOUBTFUL),
    "own loader": (elf(loader="/data/local/tmp/glibc/ld.so"), PHONE, DOUBTFUL, DOUBTFUL),
    "pe on a phone": (pe(), PHONE, WRONG, DOUBTFUL),
    "a phone that runs x86-64 glibc": (elf("x86_64", loader=GLIBC_X64), X64_PHONE, [], DOUBTFUL),
    "a phone that says nothing": (elf("x86_64", loader=GLIBC_X64), SILENT, DOUBTFUL, DOUBTFUL),
    "arm64": (pe(needed=["KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll"]), BOX, [], []),
    "emulated": (pe("x86_64"), BOX, DOUBTFUL, DOUBTFUL),
    "x64 on x64": (pe("x86_64"), X64_BOX, [], DOUBTFUL),
    "arm64 on x64": (pe(), X64_BOX, WRONG, []),
    "elf on windows": (elf(loader=ANDROID), BOX, WRONG, DOUBTFUL),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_errors_come_only_from_what_the_device_reports(bundle, pair):
    program, device, with_device, without = PAIRS[pair]
    chosen = bundle(device.soc.id, program=program)
    assert (verdicts(check(chosen, device)), verdicts(check(chosen))) == (with_device, without)


def test_the_message_has_both_sides(bundle):
    (finding,) = check(bundle(program=elf(loader=GLIBC_ARM64)), PHONE)
    assert GLIBC_ARM64 in finding.message
    assert ANDROID in finding.message


def test_a_library_that_neither_bundle_nor_device_has(bundle, tmp_path):
    write(tmp_path / "build/libllm.so", elf(needed=["libc.so", "libc++_shared.so"]))
    write(tmp_path / "build/libunused.so", elf(needed=["libnothing.so"]))
    chosen = bundle(program=elf(loader=ANDROID, needed=["libllm.so", "libdl.so"]))
    (finding,) = check(chosen, PHONE)
    assert verdicts([finding]) == ["error library-missing"]
    assert "libllm.so needs libc++_shared.so" in finding.message
    assert verdicts(check(chosen)) == verdicts(check(chosen, SILENT)) == ["warning library-missing"]


def test_a_library_may_be_where_the_user_points(bundle):
    program = {"loader": ANDROID, "needed": ["libown.so"]}
    by_runpath = check(bundle(program=elf(**program, runpath="/data/own")), PHONE)
    by_env = check(bundle(program=elf(**program), env={"LD_LIBRARY_PATH": "/data/own"}), PHONE)
    assert verdicts(by_runpath) == verdicts(by_env) == ["warning library-missing"]


def test_windows_ignores_letter_case(bundle, tmp_path):
    write(tmp_path / "build/MNN.dll", pe(library=True, needed=["VCRUNTIME140.dll"]))
    (finding,) = check(bundle("xelite", program=pe(needed=["mnn.DLL", "Kernel32.dll"])), BOX)
    assert verdicts([finding]) == ["error library-missing"]
    assert "VCRUNTIME140.dll" in finding.message


def test_a_linked_library_for_another_machine(bundle, tmp_path):
    write(tmp_path / "build/libllm.so", elf("x86_64"))
    chosen = bundle(program=elf(loader=ANDROID, needed=["libllm.so"]))
    assert (verdicts(check(chosen, PHONE)), verdicts(check(chosen))) == (WRONG, DOUBTFUL)


def test_only_the_program_that_will_run_is_held_to_account(bundle, tmp_path):
    write(tmp_path / "build/flatc", elf("x86_64", loader=GLIBC_X64))
    chosen = bundle()
    assert check(chosen, PHONE) == check(chosen, PHONE, Run("mine", ("run",))) == []
    assert verdicts(check(chosen, PHONE, Run("mine", ("flatc", "-h")))) == WRONG


def test_a_program_that_the_build_lacks_fails_only_its_own_check(tmp_path):
    write(tmp_path / "build/llama-cli", "#!/bin/sh\n")
    runner = Runner("llama", "llama.cpp", (tmp_path / "build",))
    model = Model("m", runner, write(tmp_path / "m.gguf", "weights"))
    chosen = make_bundle(parse_target("8gen3"), runner, model)
    assert check(chosen) == check(chosen, PHONE, Generate("hi")) == []
    (finding,) = check(chosen, PHONE, Perplexity("text"))
    assert (verdicts([finding]), finding.file) == (WRONG, "llama-perplexity")
