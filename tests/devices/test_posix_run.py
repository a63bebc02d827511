import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import FarmFault
from tests.devices.posix_rig import AWKWARD, TREE, rig  # noqa: F401
from tests.lab.android import wait_until

# ruff: noqa: F811

HOG = r"""
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *volatile kept;
int main(int argc, char **argv) {
    memset(kept = malloc(200 << 20), 1, 200 << 20);
    usleep(atoi(argv[1]) * 1000);
}
"""
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))


@pytest.fixture(scope="module")
def hog(tmp_path_factory):
    program = tmp_path_factory.mktemp("hog") / "hog"
    subprocess.run(["gcc", "-xc", "-", "-o", program], input=HOG, text=True, check=True)
    return program.read_bytes()


def assert_clean(rig):
    assert not [line for line in rig.processes() if line.endswith(" 987")]
    assert not (rig.work / "run").exists()
    assert list(rig.state.glob("running.*")) == []


def test_streams_status_and_pid_are_the_programs_own(rig):
    raw = rig.sh("printf $$; printf 'a\\0\\377' >&2; read -r line; exit 11")
    assert (raw.exit_code, raw.stdout, raw.stderr) == (11, str(raw.pid).encode(), b"a\0\xff")
    assert raw.ended_for is None
    assert_clean(rig)


@pytest.mark.parametrize(("name", "code"), [("SEGV", 139), ("KILL", 137), ("PIPE", 141)])
def test_a_signal_is_told_from_an_exit_code(rig, name, code):
    raw = rig.sh(f"echo good; kill -{name} $$")
    assert (raw.exit_code, raw.stdout, raw.stderr) == (code, b"good\n", b"")


def test_the_program_inherits_no_ignored_signal_and_nothing_of_ours(rig):
    status, environment = rig.sh("grep SigIgn /proc/self/status; env").stdout.split(b"\n", 1)
    assert int(status.split()[1], 16) & 0x7FFFFFFF == 0
    assert b"NPU_SETUP" not in environment


def test_a_program_that_signals_its_whole_group_still_gets_a_result(rig):
    assert rig.sh("sleep 987 & kill 0").exit_code == 143
    assert_clean(rig)


@settings(max_examples=15)
@given(text=TEXT)
def test_any_text_arrives_as_argument_variable_and_file(rig, text):
    text += AWKWARD
    raw = rig.sh(
        'printf %s "$1" "$TEXT"; cat "a b/文件"',
        text,
        env={"TEXT": text},
        files={"a b/文件": text.encode()},
    )
    assert raw.stdout == text.encode() * 3


def test_a_prompt_may_be_longer_than_adbs_command_line(rig):
    prompt = AWKWARD * 2500
    assert 100_000 < len(prompt.encode()) < 128 * 1024
    assert rig.sh('printf %s "$1"', prompt).stdout == prompt.encode()


@pytest.mark.parametrize(
    ("argv", "env", "words"),
    [
        (["./absent"], {}, b"absent"),
        (["env", "x" * 200_000], {}, b"too long"),
        (["env", "a\0b"], {}, b"NUL"),
        (["env"], {"KEY": "hunter2\0"}, b"KEY"),
        (["env"], {"KEY": "hunter2" * 20_000}, b"too long"),
        (["env"], {"a;b": "hunter2"}, b"'a;b'"),
    ],
    ids=["absent", "long", "nul", "nul-value", "long-value", "name"],
)
def test_a_program_that_cannot_start_is_a_status_and_a_message(rig, argv, env, words):
    raw = rig.run(*argv, env=env)
    assert raw.exit_code in (126, 127)
    assert words in raw.stderr
    assert b"hunter2" not in raw.stderr


def test_our_libraries_come_before_the_users(rig):
    ours = (rig.system.workdir / "a", rig.system.workdir / "b")
    raw = rig.sh('printf %s "$LD_LIBRARY_PATH"', library_path=ours, env={"LD_LIBRARY_PATH": "/x"})
    assert raw.stdout.decode() == f"{ours[0]}:{ours[1]}:/x"


@pytest.mark.parametrize("count", [1, 400])
def test_links_files_and_outputs(rig, count):
    target = rig.put("store/" + "long" * 30, b"weights")
    names = [f"-kv 中/{'n' * 110}{number}" for number in range(count)]
    data = bytes(range(256)) if count > 1 else b"text"
    raw = rig.sh(
        "cat ./-kv*/* >all; : >empty",
        links={**dict.fromkeys(names, target), "-config": target},
        files={"-config": data},
        outputs=("all", "absent", "empty", "-config"),
    )
    assert raw.files == {"all": b"weights" * count, "empty": b"", "-config": data}
    assert (rig.work / "store" / target.name).read_bytes() == b"weights"
    assert_clean(rig)


def test_a_folder_can_be_kept(rig):
    rig.sh("echo kept >file", keep_cwd=True)
    assert rig.run("cat", "file").stdout == b"kept\n"


def test_peak_memory_of_a_short_run_is_true_or_absent(rig, hog):
    raw = rig.run(str(rig.put("hog", hog, 0o755)), "0")
    if rig.kind == "busybox" and raw.seconds < 1:
        assert raw.peak_rss_mb is None
    else:
        assert 200 < raw.peak_rss_mb < 215


def test_a_run_that_times_out_keeps_its_output_and_memory_and_leaves_nothing(rig, hog):
    program = str(rig.put("hog", hog, 0o755))
    raw = rig.sh(TREE + 'echo so far; "$1" 987000; exit', program, timeout=1.7)
    assert (raw.exit_code, raw.ended_for, raw.stdout) == (None, "timeout", b"so far\n")
    assert 200 < raw.peak_rss_mb < 215
    assert 200 < max(mb for _, mb in raw.memory_trace) <= raw.peak_rss_mb
    assert raw.peak_dmabuf_mb is None
    assert raw.seconds >= 1.6
    assert not [line for line in rig.processes() if "987000" in line]
    assert_clean(rig)


@pytest.mark.parametrize("redirect", ["", ">&2"])
def test_endless_output_is_cut_off(rig, redirect):
    raw = rig.sh(f"{TREE} yes {redirect}", max_output=100_000)
    assert (raw.exit_code, raw.ended_for) == (None, "output")
    assert raw.stdout + raw.stderr == b"y\n" * 50_000
    assert_clean(rig)


def test_children_do_not_outlive_a_clean_exit(rig):
    for _ in range(5):
        assert rig.sh(TREE).exit_code == 0
        assert_clean(rig)


def test_abandoning_ends_the_tree_and_no_other(rig):
    first, second = threading.Event(), threading.Event()
    other = replace(rig.launch("sleep", "987"), cwd=rig.system.workdir / "other")
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(rig.sh, TREE + "wait", abandon=first)]
        runs.append(pool.submit(rig.system.run, other, second))
        wait_until(lambda: rig.sleepers() == 3, "both runs")
        for event, run, left in zip((first, second), runs, (1, 0), strict=True):
            event.set()
            assert run.exception().cause == Cause.DEVICE_LOST
            assert rig.sleepers() == left
    assert_clean(rig)


def test_ctrl_c_ends_the_tree(rig):
    def interrupt():
        wait_until(lambda: rig.sleepers() == 2, "the run")
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        rig.sh(TREE + "wait")
    signal.signal(signal.SIGINT, previous)
    assert_clean(rig)


def test_a_folder_that_cannot_be_made_is_a_farm_fault_with_no_secret(rig):
    launch = replace(rig.launch("env", env={"KEY": "hunter2"}), cwd=rig.put("file", b"") / "run")
    with pytest.raises(FarmFault, match=r"could not prepare the run.*file") as caught:
        rig.system.run(launch, threading.Event())
    assert "hunter2" not in caught.value.message


def test_the_repeat_script_does_the_same_with_plain_adb_or_ssh(rig, tmp_path):
    prompt = f"{AWKWARD}END\nE中\n"
    launch = rig.launch(
        *("sh", "-c", 'printf %s "$1" "$KEY" "$A"; cat text bin m/link; echo o >out; exit 7'),
        *("sh", prompt),
        env={"KEY": "***", "A": AWKWARD},
        files={"text": prompt.encode() * 4000, "bin": b"\0\xff%s"},
        links={"m/link": rig.put("model", b"weights")},
        outputs=("out",),
    )
    name, text = rig.system.repeat_script(launch)
    (tmp_path / name).write_bytes(text.encode())

    def repeat(**secret):
        env = {**os.environ, **rig.env, **secret}
        return subprocess.run(["sh", tmp_path / name], env=env, capture_output=True, timeout=60)

    assert b"KEY: is a secret" in repeat().stderr
    done = repeat(KEY=AWKWARD)
    printed = (prompt + AWKWARD * 2 + prompt * 4000).encode()
    assert (done.returncode, done.stdout) == (7, printed + b"\0\xff%sweights== out\no\n")
    assert_clean(rig)
