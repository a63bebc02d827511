from pathlib import Path

import pytest

from pytest_npu.config.devices import load_farm
from pytest_npu.core.farm import Farm, LeaseTerms, Ready, SshAddress
from tests.config.support import refused, write


def device(body, more=""):
    return load_farm(write("lab/d.yaml", f"devices:\n  a: {{{body}}}\n{more}")).devices[0]


@pytest.mark.parametrize(
    ("text", "discover"),
    [
        ("", True),
        ("devices:\n#  a: {adb: A}", True),
        ("devices: {a: {adb: A}}", False),
        ("devices: {a: {adb: A}}\ndiscover: Yes", True),
        ("discover: false", False),
    ],
)
def test_listing_a_device_turns_discovery_off(text, discover):
    assert load_farm(write("d.yaml", text)).discover is discover


def test_no_file():
    assert load_farm(None) == Farm()


def test_farm_wide_keys():
    farm = load_farm(write("d.yaml", "adb_servers: [LOCAL, rack:5037]\nlease: {expires: 30s}"))
    assert (farm.adb_servers, farm.lease) == (("local", "rack:5037"), LeaseTerms(expires=30))
    assert load_farm(write("d.yaml", "adb_servers: []")).adb_servers == ()


def test_a_devices_ready_lies_over_the_farms():
    farm = "ready: {battery_min: 30%, temp_max_c: 40, wait: 1m}"
    found = device("adb: A, ready: {temp_max_c: 36, battery_min: null}", farm)
    assert found.ready == Ready(battery_min=None, temp_max_c=36, wait=60)


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("box", SshAddress("box")),
        ("ci@box:2222", SshAddress("box", 2222, "ci")),
        ("ssh://ci@box", SshAddress("box", None, "ci")),
        (r"CORP\ci@box", SshAddress("box", None, r"CORP\ci")),
        ("ci@example.com@box", SshAddress("box", None, "ci@example.com")),
        ("[::1]:22", SshAddress("::1", 22)),
        ("ci@2001:db8::7", SshAddress("2001:db8::7", None, "ci")),
    ],
)
def test_ssh_addresses(typed, address):
    assert device(f"ssh: '{typed}'").ssh == address


def test_host_paths_start_at_the_file_and_device_paths_stay(tmp_path):
    found = device(r"ssh: {host: h, key: ~/k, known_hosts: a\b}, workdir: 'D:\npu', recover: ./go")
    assert (found.ssh.key, found.ssh.known_hosts) == (Path.home() / "k", tmp_path / "lab/a/b")
    assert (found.workdir, found.recover) == (r"D:\npu", (str(tmp_path / "lab/go"),))
    assert device("adb: A, recover: [uhubctl, -p, 03]").recover == ("uhubctl", "-p", "03")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("soc: 8gen3", "either `adb` or `ssh`"),
        ("adb: A, ssh: h", "either `adb` or `ssh`"),
        ("adb: A, soc: 8gen33", "did you mean '8gen3'"),
        ("adb: A, quarantine: true", "needs a reason"),
        ("adb: A, powershell: p", "with `ssh`"),
        ("ssh: 'h:70000'", "[USER@]HOST[:PORT]"),
        (r'ssh: h, workdir: "D:\npu"', "single quotes"),
        ("adb: A, ready: {battery_min: 130}", "at most 100"),
    ],
)
def test_refusals(body, words):
    with refused("d.yaml:2", words):
        device(body)


def test_one_serial_twice():
    with refused("d.yaml:3", "already the device 'a'"):
        device("adb: A", "  b: {adb: A}")
