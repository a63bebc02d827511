"""What only real hardware can settle. Run it once on each new kind of device:

    pytest --soc 8gen3 suites/hardware/first_device.py

Its name keeps it out of `pytest suites/`. docs/hardware.md says what a failure means.
"""

import re
import time

import pytest

android, windows = pytest.mark.npu(os="android"), pytest.mark.npu(os="windows")

AWKWARD = "a 'b' \"c\" $(d) `e` %PATH% & 中文\nend"


def shell(device, script, **keys):
    return device.run(["sh", "-c", script], **keys)


def powershell(device, script, **keys):
    return device.run(["powershell", "-NoProfile", "-NonInteractive", "-Command", script], **keys)


def test_a_model_runs_and_is_measured(npu_model):
    reply = npu_model.generate("What is the capital of France?", max_tokens=64)
    assert reply.peak_rss_mb
    assert reply.decode_tps


@android
def test_the_npus_buffers_show_as_dma_bufs(npu_model):
    assert npu_model.generate("Count from one to twenty.", max_tokens=64).peak_dmabuf_mb


@android
def test_android_passes_text_byte_for_byte(npu_device):
    assert npu_device.run(["printf", "%s", AWKWARD]).stdout == AWKWARD


@android
def test_android_tells_a_signal_from_a_status(npu_device):
    assert shell(npu_device, "exit 11", check=False).exit_code == 11
    assert shell(npu_device, "kill -SEGV $$", check=False).exit_code == 139


@android
def test_android_gives_the_peak_of_a_short_run(npu_device):
    assert shell(npu_device, "held=$(yes | head -c 40000000)").peak_rss_mb > 38


@android
def test_the_runner_is_the_first_to_be_killed_for_memory(npu_device):
    assert shell(npu_device, "cat /proc/self/oom_score_adj").stdout.strip() == "1000"


@android
def test_a_child_that_left_its_session_is_ended(npu_device):
    pid = int(shell(npu_device, "setsid sleep 60 >/dev/null 2>&1 & echo $!; sleep 0.2").stdout)
    assert "sleep" not in shell(npu_device, f"cat /proc/{pid}/cmdline", check=False).stdout


@android
def test_fastrpc_is_visible_to_the_shell(npu_device):
    assert "libcdsprpc.so" in npu_device.run(["ls", "/vendor/lib64"]).stdout


@android
def test_a_log_line_is_in_logcat_as_soon_as_its_writer_ends(npu_device):
    word = f"marker{time.time_ns()}"
    assert word in shell(npu_device, f"log -t npu {word}; logcat -d", check=False).stdout


@android
def test_the_skin_temperature_is_readable(npu_device):
    assert re.search(r"mType=3\b", npu_device.run(["dumpsys", "thermalservice"]).stdout)


@windows
def test_windows_gives_all_32_bits_of_a_status(npu_device):
    assert npu_device.run(["cmd", "/c", "exit", "-1073741819"], check=False).exit_code == 0xC0000005


@windows
def test_windows_gives_the_peak_of_a_run_of_milliseconds(npu_device):
    assert npu_device.run(["cmd", "/c", "exit", "0"]).peak_rss_mb


@windows
def test_windows_passes_text_unchanged(npu_device):
    script = "[BitConverter]::ToString([Text.Encoding]::UTF8.GetBytes($env:TEXT))"
    said = powershell(npu_device, script, env={"TEXT": AWKWARD}).stdout
    assert bytes.fromhex(said.replace("-", "")) == AWKWARD.encode()


@windows
def test_the_npu_is_present_in_an_ssh_session(npu_device):
    script = "Get-PnpDevice -Class ComputeAccelerator -Status OK | ForEach-Object FriendlyName"
    assert "Hexagon" in powershell(npu_device, script).stdout
