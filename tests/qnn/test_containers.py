"""ExecuTorch, ONNX and GGUF files, whole and damaged."""

import itertools
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_npu.qnn.inspect import inspect_file
from pytest_npu.qnn.summary import summarise
from tests.lab import qnn, toolchain
from tests.lab.qnn_headers import ANDROID, elf, pe, write
from tests.lab.qnn_pte import write_pte


@pytest.mark.parametrize("release", ["0.4", "0.5", "0.6", "1.2"])
def test_a_context_is_found_once_in_each_form_of_pte(tmp_path, readers, release):
    binary = qnn.context_binary()
    facts = inspect_file(write_pte(tmp_path / "a.pte", binary, release=release), readers)
    (context,) = facts.contexts
    assert (facts.kind, context.sdk.version) == ("executorch", "2.51.0")
    assert context.size == binary.stat().st_size


def test_a_pte_states_its_chip_with_no_library(tmp_path):
    path = write_pte(tmp_path / "a.pte", qnn.context_binary(), fp16=True, context_length=1024)
    summary = summarise(path, ())
    stated = [summary[key] for key in ("soc_model", "arch", "vtcm_mb", "fp16", "context_length")]
    assert stated == [57, "v75", 8, True, 1024]
    assert summary["sdk"] is None
    assert "libQnnSystem" in summary["fix"]


def test_the_binary_outranks_what_its_pte_states(tmp_path, readers):
    path = write_pte(tmp_path / "a.pte", qnn.context_binary("8elite"), soc="8gen3")
    assert inspect_file(path, readers).contexts[0].arch == 79


@pytest.mark.parametrize("release", ["0.4", "0.5"])
def test_a_pte_for_online_preparation_holds_no_context(tmp_path, readers, release):
    graph = write(tmp_path / "graph", bytes(500))
    facts = inspect_file(
        write_pte(tmp_path / "a.pte", graph, release=release, online=True), readers
    )
    assert (facts.contexts, facts.damage) == ((), "")
    assert "online_prepare" in facts.note


@pytest.mark.parametrize(("release", "certain"), [("1.2", True), ("0.4", False)])
def test_a_refused_segment_is_damage_only_if_marked_as_a_context(
    tmp_path, readers, release, certain
):
    path = write_pte(tmp_path / "a.pte", write(tmp_path / "junk", bytes(500)), release=release)
    assert inspect_file(path, readers).unloadable == certain


def test_onnx_with_its_context_inside(readers):
    summary = summarise(qnn.onnx_model(embed=True), readers)
    assert (summary["kind"], summary["sdk"], summary["arch"]) == ("onnx_epcontext", "2.51.0", "v75")


def test_onnx_with_its_context_beside_it(tmp_path, readers):
    model = qnn.onnx_model(model="two_graphs")
    summary = summarise(model, readers)
    assert (summary["soc"], len(summary["contexts"]), summary["damaged"]) == ("SM8650", 1, False)

    alone = summarise(tmp_path / shutil.copy(model, tmp_path), readers)
    assert (alone["sdk"], alone["arch"], alone["damaged"]) == ("2.51.0", None, True)
    assert "model_qnn.bin is missing" in alone["message"]


def test_gguf():
    summary = summarise(toolchain.smollm2("q4_0"), ())
    assert (summary["kind"], summary["architecture"]) == ("gguf", "llama")
    assert (summary["context_length"], summary["parameters"]) == (8192, 134_515_008)
    assert summary["weight_types"].startswith("Q4_0")
    assert not summary["damaged"]


def tiny_gguf(path):
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "bb", "ccc"])
    writer.add_token_scores([1.0, 2.0, 3.0])
    writer.add_tensor("weights", np.zeros((4, 32), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    paths = {
        "gguf": tiny_gguf(folder / "a.gguf"),
        "pte": write_pte(folder / "a.pte", qnn.context_binary(), context_length=64),
        "onnx": qnn.onnx_model(embed=True),
    }
    return {kind: path.read_bytes() for kind, path in paths.items()} | {
        "elf": elf(loader=ANDROID, needed=["libc.so"], tail=bytes(500)),
        "pe": pe(needed=["KERNEL32.dll"]),
    }


@pytest.mark.parametrize("kind", ["gguf", "pte", "onnx", "elf", "pe"])
@pytest.mark.parametrize("share", [0.6, 0.999])
def test_a_file_cut_short_is_known_for_certain(tmp_path, samples, kind, share):
    whole = samples[kind]
    assert not inspect_file(write(tmp_path / "whole", whole), ()).damage
    facts = inspect_file(write(tmp_path / "cut", whole[: int(len(whole) * share)]), ())
    assert facts.unloadable
    assert "truncated" in facts.damage


@pytest.mark.parametrize(
    "content", [b"GGUF", b"GGUF" + bytes(99), b"\x7fELF stand-in", b"0000ET12"]
)
def test_what_only_starts_like_a_format_is_not_condemned(tmp_path, content):
    facts = inspect_file(write(tmp_path / "a", content), ())
    assert facts.damage
    assert not facts.unloadable


_names = itertools.count()


@pytest.mark.parametrize("kind", ["gguf", "pte", "onnx", "elf", "pe"])
@given(
    edits=st.lists(st.tuples(st.integers(4, 600), st.binary(min_size=1, max_size=8)), max_size=6),
    kept=st.none() | st.integers(0, 700),
)
def test_no_damage_makes_inspection_raise(tmp_path, samples, kind, edits, kept):
    content = bytearray(samples[kind])
    for at, replacement in edits:
        content[at : at + len(replacement)] = replacement
    summary = summarise(write(tmp_path / f"Qnn{next(_names)}.dll", content[:kept]), ())
    assert summary["size"] == len(content[:kept])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_git_lfs_pointer(tmp_path, newline):
    lines = [
        "version https://git-lfs.github.com/spec/v1",
        f"oid sha256:{'0' * 64}",
        "size 4096",
        "",
    ]
    facts = inspect_file(write(tmp_path / "a.bin", newline.join(lines)), ())
    assert (facts.kind, facts.unloadable) == ("git_lfs_pointer", True)
    assert "4096 bytes" in facts.damage
