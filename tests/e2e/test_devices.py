"""Which devices a run finds, and which it uses."""


def by_name(ended):
    return {row["name"]: row for row in ended.json}


def test_every_device_is_listed_with_why_it_is_not_usable(project, phone_lab):
    good = phone_lab.add_phone("SM8650")
    good.set_health(temperature=31.5, battery=64)
    other = phone_lab.add_phone("MT6991", props={"ro.soc.manufacturer": "Mediatek"})
    offline, shelved, unlisted = (phone_lab.add_phone("SM8750") for _ in range(3))
    offline.kill()
    locked = phone_lab.add_unauthorized_phone()
    project.write(
        "devices.yaml",
        {
            "devices": {
                "good": {"adb": good.serial},
                "other": {"adb": other.serial},
                "offline": {"adb": offline.serial},
                "shelved": {"adb": shelved.serial, "quarantine": "loose USB port"},
                "locked": {"adb": locked},
                "absent": {"adb": "R5CX00AAAAA", "soc": "8gen3"},
            }
        },
    )

    rows = by_name(project.cli("devices", "--json"))

    assert rows.pop("offline")["state"] in ("offline", "unreachable")
    assert {name: row["state"] for name, row in rows.items()} == {
        "good": "ready",
        "other": "unsupported",
        "shelved": "quarantined",
        "locked": "unauthorized",
        "absent": "unreachable",
        unlisted.serial: "unsupported",
    }
    facts = {"serial": good.serial, "os": "android", "soc": "SM8650", "arch": "v75", "battery": 64}
    assert rows.pop("good").items() >= (facts | {"temperature_c": 31.5}).items()
    assert rows["other"]["soc"] is None
    assert all(row["reason"] for row in rows.values())
    assert "loose USB port" in project.cli("devices").out


def test_nobodys_phone_is_used_by_surprise(project, phone_lab):
    listed, private = phone_lab.add_phone("SM8650"), phone_lab.add_phone("SM8750")
    project.scripted()
    project.suite()

    assert project.pytest().status == 1
    project.write("devices.yaml", {"devices": {"ours": {"adb": listed.serial}}})
    assert list(project.pytest().cases) == ["capital[8gen3-tiny]"]
    assert project.pytest("--soc", "8elite").case.problem.cause == "no-device"
    assert not list(private.tmp.iterdir())

    project.write("devices.yaml", {"devices": {"ours": {"adb": listed.serial}}, "discover": True})
    assert list(project.pytest("--soc", "v79").cases) == ["capital[8elite-tiny]"]
    assert list(project.pytest("--npu-device", "ours").cases) == ["capital[8gen3-tiny]"]


def test_a_declared_soc_counts_only_where_the_probe_cannot_tell(project, phone_lab):
    nameless, known = phone_lab.add_phone(None), phone_lab.add_phone("SM8650")
    project.scripted()
    project.suite()
    devices = {"car": {"adb": nameless.serial, "soc": 8295}}
    project.write("devices.yaml", {"devices": devices})
    assert project.pytest().cases["capital[sa8295-tiny]"].outcome == "passed"

    project.write(
        "devices.yaml", {"devices": devices | {"s24": {"adb": known.serial, "soc": "8elite"}}}
    )
    ended = project.pytest()
    assert ended.status == 1
    assert "declares Snapdragon 8 Elite (SM8750), but it reports Snapdragon 8 Gen 3" in ended.out
    assert not list(known.tmp.iterdir())


def test_a_case_goes_to_a_device_with_its_tags_and_memory(project, phone_lab):
    small, large = phone_lab.add_phone(ram_gb=7.2), phone_lab.add_phone(ram_gb=10.9)
    devices = {"small": {"adb": small.serial, "tags": "perf"}, "large": {"adb": large.serial}}
    project.write("devices.yaml", {"devices": devices})
    project.scripted()
    wishes = {
        "perf": {"tags": "perf"},
        "big": {"min_ram_gb": 12},
        "both": {"tags": "perf", "min_ram_gb": 12},
    }
    project.suite({n: {"generate": {"prompt": "Hi"}, "device": w} for n, w in wishes.items()})

    cases = {result.key.case: result for result in project.pytest().cases.values()}

    assert (cases["perf"].device, cases["big"].device) == ("small", "large")
    assert (cases["both"].outcome, cases["both"].problem.cause) == ("error", "no-device")


def test_a_phone_on_the_network_is_connected_and_one_seen_twice_counts_once(
    project, phone_lab, phone
):
    second = phone_lab.add_server()
    project.write("devices.yaml", {"adb_servers": ["local", second.address]})
    assert list(by_name(project.cli("devices", "--json"))) == [phone.serial]

    phone_lab.server.ask(f"host:disconnect:{phone.serial}")
    project.write("devices.yaml", {"devices": {"unit": {"adb": phone.serial}}})
    assert by_name(project.cli("devices", "--json"))["unit"]["state"] == "ready"


def test_socs_are_looked_up_by_any_name(project):
    (row,) = project.cli("socs", "snapdragon 7+ GEN 3", "--json").json
    assert row.items() >= {"soc": "SM7675", "id": "7+gen3", "arch": "v73", "fp16": False}.items()
    assert "SM8650" in project.cli("socs", "v75").out
    assert project.cli("socs", "8gne3").status == 2


def test_a_name_that_the_pipe_cannot_hold_is_escaped(project):
    project.write("devices.yaml", {"adb_servers": [], "devices": {"手机": {"adb": "R5CX00AAAAA"}}})
    ended = project.cli("devices", env={"PYTHONIOENCODING": "cp1252"})
    assert (ended.status, r"\u624b" in ended.out) == (0, True)
