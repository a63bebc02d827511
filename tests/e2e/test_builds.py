"""A model's `build:` on the host."""

import signal
import sys

import psutil
import pytest

EXPORT = """
    import os, subprocess, sys, time
    from pathlib import Path

    soc, arch, path, mode = sys.argv[1:]
    with open("builds.txt", "a") as log:
        print(soc, arch, file=log)
    print("exporting with", os.environ.get("API_KEY"), flush=True)
    Path(path).write_text("reply='Paris, as built.'" if mode != "nothing" else "")
    if mode == "greedy":
        hog = "import time; x = bytearray(b'x' * 400_000_000); time.sleep(600)"
        subprocess.Popen([sys.executable, "-c", hog, os.getcwd()], start_new_session=True)
    time.sleep({"greedy": 600, "stuck": 600, "slow": 2}.get(mode, 0))
    sys.exit(mode == "broken")
"""


def built(name="tiny", mode="fine", **keys):
    argv = [sys.executable, "export.py", "{soc}", "{arch}", "{path}", mode]
    build = {"argv": argv, "cwd": "..", "inputs": ["../export.py"], **keys}
    return {name: {"path": f"../built/{name}.bin", "build": build}}


@pytest.fixture
def builds(project):
    project.write("export.py", EXPORT)
    project.suite()
    log = project.write("builds.txt", "")
    return lambda: log.read_text().splitlines()


def test_a_build_runs_only_when_its_command_inputs_or_sdk_changed(project, builds):
    project.write("sdk/sdk.yaml", "version: 2.38.0")
    project.scripted(built(), qnn_sdk="../sdk")
    project.pytest("--soc", "8gen3", "--collect-only")
    project.cli("preflight", "--soc", "8gen3")
    assert builds() == []

    def count_after_building():
        assert project.cli("build", "--soc", "8gen3").status == 0
        return len(builds())

    assert [count_after_building(), count_after_building()] == [1, 1]
    project.write("export.py", EXPORT + "    # changed")
    assert count_after_building() == 2
    project.write("sdk/sdk.yaml", "version: 2.40.0")
    assert count_after_building() == 3
    project.scripted(built(mode="other"), qnn_sdk="../sdk")
    assert count_after_building() == 4
    assert set(builds()) == {"SM8650 v75"}


def test_two_jobs_and_their_workers_share_one_build(project, builds):
    project.scripted(built(mode="slow", env={"API_KEY": "k3y-0123456789"}))
    project.suite({name: {"generate": {"prompt": "Hi"}} for name in "abc"})

    jobs = [project.start("pytest", "--soc", "host", *more) for more in ([], ["-n", "2"])]
    runs = [job.finish() for job in jobs]

    assert [run.status for run in runs] == [0, 0]
    assert len(builds()) == 1
    (build, folder), *_ = [
        (r.build, run.folder) for run in runs for r in run.cases.values() if r.build
    ]
    assert build.seconds >= 2
    assert build.peak_memory_mb > 1
    assert (folder / build.log).read_text() == "exporting with ***\n"


def test_a_build_that_fails_leaves_nothing_and_nobody_behind(project, builds):
    models = built("broken", "broken") | built("nothing", "nothing")
    models |= built("greedy", "greedy", max_memory="200MB") | built("stuck", "stuck", timeout="1s")
    project.scripted(models)
    project.suite({name: {"generate": {"prompt": "Hi"}} for name in "ab"})

    cases = project.pytest("--soc", "host").cases

    assert {r.key.model: (r.outcome, r.problem.cause) for r in cases.values()} == {
        "broken": ("failed", "build-failed"),
        "nothing": ("failed", "build-failed"),
        "greedy": ("failed", "out-of-memory"),
        "stuck": ("failed", "timeout"),
    }
    assert len(builds()) == 4
    assert cases["a[host-greedy]"].build.peak_memory_mb > 190
    assert not [file for file in (project.root / "built").iterdir() if file.suffix == ".bin"]
    lines = [process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"])]
    assert not [line for line in lines if str(project.root) in line]


def test_an_interrupted_build_is_not_taken_for_finished(project, builds):
    project.scripted(built(mode="stuck"))
    job = project.start("pytest", "--soc", "host")
    job.wait_for(lambda: list(project.root.glob("built/.npu-draft-*")))
    job.process.send_signal(signal.SIGTERM)
    assert job.finish().status == 2
    assert project.pytest("--soc", "host", "--npu-no-build").case.problem.cause == "model-file"
    assert len(builds()) == 1


def test_a_path_that_we_did_not_build_is_never_overwritten(project, builds):
    project.scripted(built())
    own = project.write("built/tiny.bin", "reply='Paris, by hand.'")
    assert project.pytest("--soc", "host").case.text == "Paris, by hand."

    own.unlink()
    assert project.pytest("--soc", "host").case.text == "Paris, as built."
    own.write_text("reply='Paris, edited.'")
    project.write("export.py", EXPORT + "    # changed")
    assert project.pytest("--soc", "host").case.problem.cause == "build-failed"
    assert own.read_text() == "reply='Paris, edited.'"


def test_a_container_is_known_to_escape_the_cap(project):
    argv = ["sh", "-c", ': docker run image; echo model >"$0"', "{path}"]
    project.scripted({"tiny": {"path": "../built/tiny.bin", "build": {"argv": argv}}})
    assert "beyond the memory cap" in project.cli("build", "--soc", "8gen3").out


def test_two_socs_cannot_share_the_path_of_a_build_that_tells_them_apart(project, builds):
    project.scripted(built())
    ended = project.cli("build", "--soc", "8gen3,8elite")
    assert (ended.status, builds()) == (2, ["SM8650 v75"])
    assert "a variant with a `path` of its own" in ended.out


def test_a_model_that_another_job_built_anew_is_not_used(project, builds, phone):
    project.scripted(built())
    project.write(
        "test_it.py",
        f"""
        import subprocess

        def test_first(npu_model):
            npu_model.generate("Hi")
            build = [{str(project.programs / "pytest-npu")!r}, "build", "--soc", "8elite"]
            subprocess.run(build, check=True)

        def test_second(npu_model):
            npu_model.generate("Hi")
        """,
    )
    first, second = project.pytest("--soc", "8gen3", "test_it.py").cases.values()
    assert (first.outcome, second.problem.cause) == ("passed", "build-failed")


def test_its_folder_and_settings_count_but_a_rotated_token_does_not(project, builds):
    project.write("other/export.py", EXPORT)
    project.write("other/builds.txt", "")

    def builds_again(token="one-0123456789", bits="8", **keys):
        project.scripted(built(env={"API_KEY": "${TOKEN}", "KEY_BITS": bits}, **keys))
        return "built in" in project.cli("build", "--soc", "8gen3", env={"TOKEN": token}).out

    assert builds_again(bits="1616")
    assert not builds_again(bits="1616", token="two-0123456789")
    assert builds_again(bits="1604")
    assert builds_again(bits="1604", cwd="../other")
