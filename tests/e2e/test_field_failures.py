"""Five failures that users have reported upstream, rebuilt with inputs of our own."""

import shutil
import sys

import pytest

from tests.e2e.user_project import CAPITAL
from tests.lab import qnn, standins

SALAD = (
    "ografía骤 Ђурqueeze ปลอด_TRA마련 חיפושwców鑫 ávat.setХар擂 ulação แพทย์ Stmt겼 אמרcreateUrl鳍"
)


def manifest(project, kind, models, os="android"):
    standins.runner(kind, project.root / "build", os)
    standins.sdk(project.root / "sdk")
    entries = {
        name: {"runner": "it", **keys, "path": str(keys["path"])} for name, keys in models.items()
    }
    runners = {"it": {"kind": kind, os: "../build"}}
    project.write(
        "artifacts/manifest.yaml", {"qnn_sdk": "../sdk", "runners": runners, "models": entries}
    )
    project.suite({"capital": CAPITAL})


def export(code, **keys):
    return {"argv": [sys.executable, "-c", code, "{path}"], **keys}


def told(result):
    return " ".join((result.problem.message, result.problem.evidence, result.problem.fix))


def by_model(ended):
    return {result.key.model: result for result in ended.cases.values()}


def powerserve_with(folder, binary):
    standins.model("powerserve", folder)
    for name in ("qwen_0.bin", "lm_head.bin"):
        shutil.copy(binary, folder / "qwen/qnn" / name)
    return folder


def test_a_graph_too_large_for_the_sa8295_and_an_export_too_large_for_the_host(project, phone_lab):
    head_unit = phone_lab.add_phone("SA8295")
    refusal = "[ERROR] graph requires estimated allocation of 2306867 KB, limit is 2097152 KB"
    greed = "import time; weights = b'x' * 400_000_000; time.sleep(600)"
    project.scripted(
        {
            "whole": {"path": "whole.pte", "build": export(f"raise SystemExit({refusal!r})")},
            "sharded": {"path": "sharded.pte", "build": export(greed, max_memory="200MB")},
        }
    )
    project.suite()

    whole, sharded = project.pytest("--soc", "sa8295").cases.values()

    assert whole.problem.cause == "graph-too-large"
    assert all(part in told(whole) for part in ("2.20 GiB", "2.00 GiB", "Shard"))
    assert sharded.problem.cause == "out-of-memory"
    assert "on the host" in sharded.problem.message
    assert not list(head_unit.tmp.iterdir())


def test_a_silent_crash_on_the_x_elite(project, windows_lab):
    def mnn(name, **script):
        return standins.model("mnn", project.root / name, arch=73, **script)

    fallback = "QnnDsp <W> Switching to user driver path"
    models = {
        "incomplete": {"path": mnn("incomplete")},
        "no-skel": {"path": mnn("no-skel"), "qnn_sdk": str(standins.sdk(project.root / "thin"))},
        "crashes": {"path": mnn("crashes", log=fallback, crash="generating"), "reference": "cpu"},
        "cpu": {"path": mnn("cpu").with_name("config.json"), "backend": "cpu"},
    }
    (project.root / "incomplete/embeddings_bf16.bin").unlink()
    (project.root / "thin/lib/hexagon-v73/unsigned/libQnnHtpV73Skel.so").unlink()
    manifest(project, "mnn", models, "windows")
    project.write("devices.yaml", {"devices": {"box": windows_lab.device_entry}})

    cases = by_model(project.pytest("--soc", "xelite", "-k", "not cpu"))

    for name, cause in (("incomplete", "model-file"), ("no-skel", "skel-load-failed")):
        assert (cases[name].problem.cause, cases[name].pushed_bytes) == (cause, 0)
    assert cases["crashes"].problem.cause == "crash"
    for part in ("0xC0000005 while ", "driver", "the reference answers sanely on this device"):
        assert part in told(cases["crashes"])


def test_a_newer_sdk_and_three_kinds_of_memory_on_the_8_elite(project, phone_lab):
    phone_lab.add_phone("SM8750")
    no_room = "<E> Failed to find available PD for contextId 5, context size estimate 4000000000"
    too_big = "ValueError: Message onnx.ModelProto exceeds maximum protobuf size of 2GB: 2500000000"
    large = standins.model("powerserve", project.root / "large", arch=79, log=no_room, exit=134)
    newer = powerserve_with(project.root / "newer", qnn.context_binary("8elite", "2.51"))
    unbuilt = {"path": "unbuilt", "build": export(f"raise SystemExit({too_big!r})")}
    manifest(
        project,
        "powerserve",
        {"newer": {"path": newer}, "large": {"path": large}, "unbuilt": unbuilt},
    )
    shutil.copy(qnn.host_sdk("2.47") / "libQnnHtp.so", project.root / "sdk/lib/aarch64-android")

    readable = {"QNN_SDK_ROOT": str(qnn.host_sdk())}
    refused = project.pytest("--soc", "8elite", "-k", "newer", env=readable).case
    standins.sdk(project.root / "fresh")
    shutil.copy(
        project.root / "fresh/lib/aarch64-android/libQnnHtp.so",
        project.root / "sdk/lib/aarch64-android",
    )
    cases = by_model(project.pytest("--soc", "8elite", "-k", "not newer"))

    assert (refused.problem.cause, refused.pushed_bytes) == ("sdk-version-mismatch", 0)
    assert all(version in refused.problem.message for version in ("2.51", "2.47"))
    assert cases["large"].problem.cause == "npu-memory"
    assert all(whose in told(cases["large"]) for whose in ("NPU", "host"))
    assert cases["unbuilt"].problem.cause == "protobuf-2gb"


@pytest.mark.parametrize("shown_by", ["files", "log"])
def test_fp16_on_the_7_plus_gen_3(project, phone_lab, shown_by):
    phone_lab.add_phone("SM7675")
    folder, env = project.root / "model", {}
    if shown_by == "files":
        powerserve_with(folder, qnn.context_binary("8gen2", model="fp16"))
        env = {"QNN_SDK_ROOT": str(qnn.host_sdk())}
    else:
        refusal = "QnnDsp <E> Request feature fp16 enable with value 1 unsupported"
        standins.model("powerserve", folder, arch=73, log=refusal, exit=134)
    manifest(project, "powerserve", {"qwen": {"path": folder}})

    case = project.pytest("--soc", "7+gen3", env=env).case

    assert case.problem.cause == "fp16-unsupported"
    assert (case.pushed_bytes == 0) is (shown_by == "files")
    if shown_by == "files":
        assert "product brief" in told(case)
        forced = project.pytest("--soc", "7+gen3", "--npu-no-preflight", env=env).case
        assert (forced.preflight_ignored, forced.pushed_bytes > 0) == (True, True)


def test_token_salad_with_status_0_on_the_sa8255(project, phone_lab):
    phone_lab.add_phone("SA8255")

    def qwen(name, **script):
        path = standins.model("executorch", project.root / name, arch=73, **script)
        return {"path": path, "options": {"decoder_model_version": "qwen3"}}

    models = {"8a8w": qwen("8a8w", reply=SALAD) | {"reference": "16a4w"}, "16a4w": qwen("16a4w")}
    manifest(project, "executorch", models)

    ended = project.pytest("--soc", "sa8255")

    salad, sane = ended.cases.values()
    assert (salad.problem.cause, salad.sanity, sane.outcome) == (
        "garbage-output",
        "salad",
        "passed",
    )
    assert ended.run.attempts[0].invocations[0].exit_code == 0
    assert "answers sanely on this device: suspect the quantisation (16a4w)" in told(salad)
