"""Context binaries, as the real libQnnSystem describes them."""

import json
import subprocess

import pytest

from pytest_npu.qnn import system
from pytest_npu.qnn.inspect import inspect_file
from pytest_npu.qnn.sdk import system_libraries
from pytest_npu.qnn.summary import summarise
from tests.lab import qnn, toolchain
from tests.lab.qnn_headers import write
from tests.lab.qnn_pte import write_pte


@pytest.mark.parametrize("reader", qnn.WHEELS)
@pytest.mark.parametrize("compiler", qnn.WHEELS)
def test_each_sdk_describes_the_binaries_of_each(compiler, reader):
    readers = system_libraries([qnn.host_sdk(reader)])[:1]
    facts = inspect_file(qnn.context_binary(sdk=compiler), readers)
    (context,) = facts.contexts
    assert facts.kind == "context_binary"
    assert context.sdk.version == qnn.VERSIONS[compiler]
    assert (context.soc_model, context.arch, context.vtcm_mb, context.fp16) == (57, 75, 4, None)


def test_every_graph_is_listed(readers):
    (context,) = inspect_file(qnn.context_binary(model="two_graphs"), readers).contexts
    assert [graph.io_bytes for graph in context.graphs] == [32, 32]
    assert len({graph.name for graph in context.graphs}) == 2


def test_a_float16_input_shows_fp16(readers):
    assert inspect_file(qnn.context_binary(model="fp16"), readers).contexts[0].fp16 is True


def test_with_no_library_the_answer_is_unknown_and_says_how_to_get_one():
    summary = summarise(qnn.context_binary(), ())
    assert (summary["kind"], summary["sdk"], summary["arch"]) == ("unknown", None, None)
    assert "pytest-npu[qnn]" in summary["fix"]


@pytest.mark.parametrize("kept", [20, 5000, -1])
def test_a_truncated_binary_is_unreadable(tmp_path, readers, kept):
    facts = inspect_file(
        write(tmp_path / "a.bin", qnn.context_binary().read_bytes()[:kept]), readers
    )
    assert (facts.kind, facts.contexts) == ("unreadable", ())
    assert "truncated" in facts.note


def test_a_library_for_another_machine_is_passed_over(readers):
    foreign = qnn.libraries("aarch64") / "libQnnSystem.so"
    assert inspect_file(qnn.context_binary(), [foreign]).kind == "unknown"
    assert inspect_file(qnn.context_binary(), [foreign, *readers]).kind == "context_binary"


def misbehaving_library(folder, statement):
    source = f"#include <unistd.h>\nvoid QnnSystemInterface_getProviders(void) {{ {statement} }}"
    library = folder / "libQnnSystem.so"
    try:
        argv = ["cc", "-shared", "-fPIC", "-o", library, write(folder / "a.c", source)]
        subprocess.run(argv, check=True)
    except FileNotFoundError:
        toolchain.unavailable("there is no C compiler")
    return library


def test_a_library_that_crashes_gives_unknown(tmp_path):
    binary = qnn.context_binary()
    facts = inspect_file(binary, [misbehaving_library(tmp_path, "*(volatile int *)0 = 1;")])
    assert facts.kind == "unknown"
    assert "status -11" in facts.note


def test_a_library_that_hangs_gives_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "DEADLINE", 0.5)
    facts = inspect_file(qnn.context_binary(), [misbehaving_library(tmp_path, "pause();")])
    assert facts.kind == "unknown"
    assert "no answer in 0.5 s" in facts.note


def test_each_context_of_a_container_gets_its_own_answer(tmp_path, readers):
    parts = [qnn.context_binary(), write(tmp_path / "junk", bytes(99)), qnn.context_binary("8gen2")]
    contexts = inspect_file(write_pte(tmp_path / "a.pte", *parts, soc="8elite"), readers).contexts
    assert [(one.arch, one.rejected) for one in contexts] == [(75, False), (79, True), (73, False)]


def test_a_changed_file_is_read_again(tmp_path, readers):
    path = write(tmp_path / "a.bin", qnn.context_binary().read_bytes())
    assert inspect_file(path, readers) is inspect_file(path, readers)
    write(path, qnn.context_binary("8elite").read_bytes())
    assert inspect_file(path, readers).contexts[0].arch == 79


def rows(folder):
    return map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())


def assert_agrees(context, expected):
    graphs = expected["graphs"]
    assert context.sdk.build_id == expected["build_id"]
    assert (context.soc_model, context.arch) == (expected["soc_model"], expected["arch"])
    assert [(one.name, one.spill_fill, one.vtcm_mb << 20) for one in context.graphs] == [
        (one["name"], one["spill_fill"], one["vtcm"]) for one in graphs
    ]


def test_the_reference_binaries(shared, readers):
    folder = shared / "data/contexts"
    for row in rows(folder):
        (context,) = inspect_file(folder / row["file"], readers).contexts
        assert_agrees(context, row["qnn_system"])
        assert (context.sdk.version, context.vtcm_mb) == (row["sdk"], row["vtcm_mb"])
        assert row["uses_float_ops"] or not context.fp16


def test_the_reference_containers(shared, readers):
    folder = shared / "data/containers"
    for row in rows(folder):
        facts = inspect_file(folder / row["file"], readers)
        assert facts.kind == row["kind"]
        assert [path.name for path in facts.external] == [*filter(None, [row.get("external_file")])]
        for context, expected in zip(facts.contexts, row["contexts"], strict=True):
            assert (context.offset, context.size) == (expected["offset"], expected["size"])
            assert_agrees(context, expected["qnn_system"])
        for stated in row.get("delegates", ()):
            (unread,) = inspect_file(folder / row["file"], ()).contexts
            for key in ("soc_model", "arch", "vtcm_mb", "fp16"):
                assert getattr(unread, key) == stated[key]
