def test_doctor_passes_a_sound_set_up_and_gives_the_cure_for_each_fault(project, phone_lab, phone):
    project.scripted()
    sound = project.cli("doctor")
    assert sound.status == 0
    assert "tiny on 8gen3: preflight finds nothing wrong" in sound.out

    devices = {"s24": {"adb": phone.serial}, "locked": {"adb": phone_lab.add_unauthorized_phone()}}
    project.write("devices.yaml", {"devices": devices})
    project.scripted({"tiny": {"qnn_sdk": "../no-sdk"}}, runner={"qnn": True})
    ended = project.cli("doctor", "--json")

    faults = {check["subject"]: check for check in ended.json if check["status"] == "fault"}
    assert ended.status == 1
    assert set(faults) == {"locked", "tiny on 8gen3"}
    assert "allow USB debugging" in faults["locked"]["fix"]
    assert "qnn_sdk" in faults["tiny on 8gen3"]["fix"]


def test_doctor_names_an_unknown_host_key_and_a_missing_manifest(project, linux_board):
    linux_board.known_hosts.write_text("")
    project.write(
        "devices.yaml", {"adb_servers": [], "devices": {"board": linux_board.device_entry}}
    )
    ended = project.cli("doctor")
    assert ended.status == 1
    assert "board: unauthorized" in ended.out
    assert "host key" in ended.out
    assert "pytest-npu init" in ended.out


def test_a_config_error_exits_2(project):
    project.write("devices.yaml", "devicez: {}")
    ended = project.cli("doctor")
    assert (ended.status, "devices.yaml:1" in ended.out) == (2, True)
