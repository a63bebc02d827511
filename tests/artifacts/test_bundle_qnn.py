"""Which QNN libraries are pushed: the real ones of the wheels, and an SDK root's layout."""

import pytest

from pytest_npu.artifacts.bundle import make_bundle
from pytest_npu.core.errors import ProductFault
from pytest_npu.core.model import Model, Runner
from pytest_npu.core.target import parse_target
from tests.lab import qnn
from tests.lab.qnn_headers import elf, pe, write


def needed(arch):
    return {"libQnnHtp.so", "libQnnSystem.so", f"libQnnHtpV{arch}Stub.so", skel(arch)}


def skel(arch):
    return f"libQnnHtpV{arch}Skel.so"


def bundle(soc, sdk, *folders):
    return make_bundle(parse_target(soc), Runner("r", "command", folders, (), True, sdk), None)


@pytest.mark.parametrize(
    ("soc", "arch"),
    [("sa8295", 68), ("8gen1", 69), ("7+gen3", 73), ("8gen3", 75), ("8elite", 79), ("8gen5", 81)],
)
def test_the_devices_arch_and_no_other(soc, arch):
    chosen = bundle(soc, qnn.libraries("aarch64"))
    assert (set(chosen.programs), chosen.missing) == (needed(arch), ())
    assert chosen.qnn_version == "2.51.0"


@pytest.mark.parametrize(("soc", "arch"), [("xelite", 73), ("x2elite", 81), ("8cxgen3", 68)])
def test_windows_has_a_catalog_from_v73_on(soc, arch):
    chosen = bundle(soc, qnn.libraries("win_arm64").parent)  # the wheel, unpacked
    expected = {"QnnHtp.dll", "QnnSystem.dll", f"QnnHtpV{arch}Stub.dll", skel(arch)}
    assert set(chosen.programs) == expected | ({f"libqnnhtpv{arch}.cat"} if arch > 68 else set())
    assert chosen.missing == ()


def test_an_arch_that_the_sdk_lacks_is_missing():
    chosen = bundle("8elitegen6", qnn.libraries("aarch64"))
    assert chosen.missing == ("libQnnHtpV85Stub.so", skel(85))


def test_the_host_gets_the_backend_with_what_it_links_to():
    chosen = bundle("host", qnn.host_sdk())
    assert {name.partition("-")[0] for name in chosen.programs} == {
        *("libQnnHtp.so", "libQnnSystem.so", "libc++", "libc++abi", "libunwind")
    }


def test_with_no_sdk_the_runners_own_are_chosen_from():
    chosen = bundle("8gen3", None, qnn.libraries("aarch64"))
    assert needed(75) <= set(chosen.programs)
    assert {name for name in chosen.programs if "HtpV" in name} <= needed(75)


def test_the_sdk_replaces_the_runners_own_copies(tmp_path):
    for name in ("libQnnHtp.so", "libQnnHtpPrepare.so"):
        write(tmp_path / name, "stale")
    chosen = bundle("8gen3", qnn.libraries("aarch64"), tmp_path)
    assert {path.parent for path in chosen.programs.values()} == {qnn.libraries("aarch64")}
    assert "libQnnHtpPrepare.so" in chosen.programs


def test_a_models_own_sdk_comes_first(tmp_path):
    runner = Runner("r", "command", (), qnn=True, qnn_sdk=qnn.libraries("aarch64"))
    older = qnn.libraries("aarch64", "2.47")
    model = Model("m", runner, write(tmp_path / "m.bin", ""), qnn_sdk=older)
    assert make_bundle(parse_target("8gen3"), runner, model).qnn_version == "2.47.0"


@pytest.fixture
def root(tmp_path):
    lib = tmp_path / "qairt/lib"
    stems = ["QnnHtp", "QnnSystem", "QnnCpu", "QnnHtpV73Stub", "QnnHtpV75Stub"]
    for stem in stems:
        for target in ("aarch64-android", "aarch64-oe-linux-gcc11.2", "aarch64-ubuntu-gcc9.4"):
            write(lib / target / f"lib{stem}.so", elf(tail=target.encode()))
        write(lib / "x86_64-linux-clang" / f"lib{stem}.so", elf("x86_64"))
        for target in ("aarch64-windows-msvc", "arm64x-windows-msvc"):
            write(lib / target / f"{stem}.dll", pe(library=True))
    for arch in (73, 75):
        for name in (skel(arch), "libQnnSystem.so"):
            write(lib / f"hexagon-v{arch}/unsigned" / name, elf("hexagon", arch=arch))
    write(lib / "hexagon-v73/unsigned/libqnnhtpv73.cat", "signed")
    return lib.parent


def folders(chosen, root):
    return {path.parent.relative_to(root / "lib").as_posix() for path in chosen.programs.values()}


@pytest.mark.parametrize(
    ("soc", "expected"),
    [
        ("8gen3", {"aarch64-android", "hexagon-v75/unsigned"}),
        ("xelite", {"aarch64-windows-msvc", "hexagon-v73/unsigned"}),
        ("xelite@linux", {"aarch64-oe-linux-gcc11.2", "hexagon-v73/unsigned"}),
    ],
)
@pytest.mark.parametrize("below", [".", "lib"])
def test_an_sdk_root(root, soc, expected, below):
    chosen = bundle(soc, root / below)
    assert (folders(chosen, root), chosen.missing) == (expected, ())
    assert not any("Cpu" in name for name in chosen.programs)


def test_one_targets_folder_of_an_sdk_root_leads_to_the_skel(root):
    assert set(bundle("8gen3", root / "lib/aarch64-android").programs) == needed(75)


def test_an_x64_program_gets_the_hybrid_libraries(root, tmp_path):
    program = write(tmp_path / "build/run.exe", pe("x86_64"))
    backend = bundle("xelite", root, program.parent).programs["QnnHtp.dll"]
    assert backend.parent.name == "arm64x-windows-msvc"


def test_the_hexagon_system_library_is_never_taken_for_the_cpus(root):
    android, hexagon = root / "lib/aarch64-android", root / "lib/hexagon-v75/unsigned"
    assert bundle("8gen3", None, hexagon, android).programs["libQnnSystem.so"].parent == android

    (android / "libQnnSystem.so").write_bytes((hexagon / "libQnnSystem.so").read_bytes())
    assert bundle("8gen3", root).missing == ("libQnnSystem.so",)


def test_the_c_library_beside_an_installed_qnn_is_left(tmp_path):
    write(tmp_path / "libQnnHtp.so", elf(needed=["libc.so.6"]))
    write(tmp_path / "libc.so.6", elf())
    assert list(bundle("qcs6490", tmp_path).programs) == ["libQnnHtp.so"]


def test_an_sdk_that_is_not_there(tmp_path):
    with pytest.raises(ProductFault, match="qnn_sdk names"):
        bundle("8gen3", tmp_path / "nowhere")
