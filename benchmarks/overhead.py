"""What the plugin adds to pytest's start, and to each run on a device."""

import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import entry_points

from benchmarks.bench import greetings, in_turn, openssh, passing, phone_lab, project, timed
from tests.lab import sshd, windows

CASES = 50


def start_up():
    with project() as unrelated:
        unrelated.write("test_it.py", "def test_it(): assert True")
        run = partial(subprocess.run, cwd=unrelated.root, env={}, check=True, capture_output=True)
        # Other installed plugins would only add noise.
        others = [point.name for point in entry_points(group="pytest11") if point.name != "npu"]
        command = [sys.executable, "-m", "pytest", "-q", *(f"-pno:{name}" for name in others)]
        ours, bare = in_turn(
            61, partial(timed, run, command), partial(timed, run, [*command, "-pno:npu"])
        )
    print(f"start: {1000 * ours:.0f} ms, without the plugin {1000 * bare:.0f} ms")


def each_later_case(user, soc):
    """Whole pytest runs, so that judging and reporting count too."""

    def whole_run(count):
        user.suite(greetings(count))
        return timed(passing, user.pytest, "--soc", soc)

    return (whole_run(CASES + 1) - whole_run(1)) / CASES


def report(title, ours, peer, theirs):
    print(f"{title}: {1000 * ours:.0f} ms a case, {peer} {1000 * theirs:.0f} ms a run")


def android():
    with project() as user, phone_lab() as lab:
        phone = lab.add_phone()
        user.scripted()
        shutil.copy(user.root / "runner/scripted_llm", phone.tmp)
        shutil.copy(user.root / "models/tiny.bin", phone.tmp)
        line = "cd /data/local/tmp && ./scripted_llm generate tiny.bin Hello 128"
        run = partial(subprocess.run, check=True, capture_output=True, stdin=subprocess.DEVNULL)
        shell = ["adb", "-s", phone.serial, "shell", line]
        ours, theirs = in_turn(
            3,
            partial(each_later_case, user, "8gen3"),
            lambda: timed(lambda: [run(shell) for _ in range(CASES)]) / CASES,
        )
    report("Android", ours, "adb shell", theirs)


def windows_box():
    with project() as user, windows.WindowsLab(user.root.parent / "box") as box:
        (user.root / "runner").mkdir()
        for folder in (user.root / "runner", box.drive_c):
            shutil.copy(windows.standin_llm(), folder)
            (folder / "model").write_text("weights", encoding="ascii")
        generate = {
            "argv": ["standin_llm", "generate", "{model}", "{prompt}", "{max_tokens}"],
            "text": "(?s)<reply>(.*)</reply>",
        }
        runner = {"kind": "command", "windows": "../runner", "generate": generate}
        model = {"runner": "mine", "path": "../runner/model", "backend": "cpu"}
        user.write("artifacts/manifest.yaml", {"runners": {"mine": runner}, "models": {"m": model}})
        user.write("devices.yaml", {"devices": {"box": box.device_entry}})
        line = r"C:\standin_llm.exe generate C:\model Hello 128"
        plain = ("ssh", box, f"{sshd.USER}@127.0.0.1", line)
        ours, theirs = in_turn(
            3,
            partial(each_later_case, user, "xelite"),
            lambda: sum(timed(openssh, *plain) for _ in range(10)) / 10,
        )
    report("Windows", ours, "ssh", theirs)


def main():
    start_up()
    android()
    windows.setup()
    windows_box()
