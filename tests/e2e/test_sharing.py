"""Several workers and several jobs on the same phones."""

import signal
from collections import defaultdict
from itertools import pairwise

from tests.lab.android import wait_until

# Fails if another runner is at work on the same phone.
ALONE = "mkdir /data/local/tmp/busy || exit 9; sleep {}; rmdir /data/local/tmp/busy".format
UNTIL_TOLD = "touch /data/local/tmp/started; until [ -e /data/local/tmp/go ]; do sleep 0.1; done"


def greetings(count):
    return {f"case{number}": {"generate": {"prompt": "Hi"}} for number in range(count)}


def test_auto_starts_a_worker_for_each_device_and_changes_no_result(project, phone_lab):
    for soc in ("SM8650", "SM8650", "SM8750"):
        phone_lab.add_phone(soc)
    project.scripted({"a": ALONE(0.2), "b": ALONE(0.2), "c": "exit 1"})
    project.suite(greetings(3))
    project.write("test_plain.py", "def test_plain(): assert True")
    project.write("devices.yaml", "")

    ended = project.pytest("-n", "auto")

    assert "3 workers" in ended.out
    assert "6 failed, 13 passed" in ended.out
    assert len(list(ended.folder.parent.iterdir())) == 1
    assert set(ended.run.planned) == {result.key for result in ended.cases.values()}
    models = defaultdict(set)
    for result in ended.cases.values():
        models[result.device].add(result.key.model)
    assert len(models) == 3

    failed = {name for name, result in ended.cases.items() if result.outcome == "failed"}
    assert set(project.pytest("--lf").cases) == failed


def test_more_workers_than_devices_never_share_one(project, phone):
    project.scripted({"tiny": ALONE(0.2)})
    project.suite(greetings(4))
    for mode in ("load", "worksteal"):
        ended = project.pytest("--soc", "8gen3", "-n", "2", "--dist", mode)
        assert (ended.status, len(ended.cases)) == (0, 4)


def test_a_worker_that_dies_loses_no_result_silently(project, phone):
    project.write("devices.yaml", {"lease": {"expires": "2s"}})
    project.write(
        "test_it.py",
        """
        import os

        def test_dies(npu_device):
            os._exit(1)

        def test_after(npu_device):
            npu_device.run(["true"])
        """,
    )
    ended = project.pytest("-n", "1")
    assert ended.status == 1
    assert {name: result.outcome for name, result in ended.cases.items()} == {
        "test_dies[8gen3]": "error",
        "test_after[8gen3]": "passed",
    }


def test_three_jobs_take_turns_whatever_their_workdir_and_adb_server(project, phone_lab, phone):
    project.scripted({"tiny": f"{ALONE(0.4)}; pwd >>/data/local/tmp/turns"})
    project.suite(greetings(5))
    jobs = []
    for number, server in enumerate(["local", "local", phone_lab.add_server().address]):
        device = {"adb": phone.serial, "workdir": f"/data/local/tmp/job{number}"}
        project.write(f"job{number}.yaml", {"adb_servers": server, "devices": {"s24": device}})
        jobs.append(project.start("pytest", "--npu-devices", f"job{number}.yaml"))

    assert [job.finish().status for job in jobs] == [0, 0, 0]

    turns = [line.split("/")[4] for line in (phone.tmp / "turns").read_text().split()]
    handovers = sum(one != other for one, other in pairwise(turns))
    assert len(turns) == 15
    assert handovers > 4
    assert not lease_text(phone)


def lease_text(phone):
    file = phone.tmp / "pytest-npu/lease"
    return file.read_text().strip() if file.exists() else ""


def test_a_waiting_job_names_the_holder_and_outlasts_one_that_was_killed(project, phone):
    project.write("devices.yaml", {"lease": {"expires": "3s"}})
    project.scripted({"slow": UNTIL_TOLD, "quick": ""})
    project.suite(greetings(1))
    holder = project.start("pytest", "--npu-model", "slow", env={"CI_JOB_URL": "job-4711"})
    holder.wait_for((phone.tmp / "started").exists)
    (row,) = project.cli("devices", "--json").json
    assert row["state"] == "leased"
    assert "job-4711" in row["holder"]

    waiter = project.start("pytest", "--npu-model", "quick")
    waiter.wait_for("job-4711")
    holder.kill()

    assert waiter.finish().status == 0
    assert phone.processes() == []


def test_a_holder_that_slept_through_its_lease_discards_that_result(project, phone):
    project.write("devices.yaml", {"lease": {"expires": "2s"}})
    project.scripted({"slow": UNTIL_TOLD, "quick": ""})
    project.suite(greetings(1))
    sleeper = project.start("pytest", "--npu-model", "slow")
    sleeper.wait_for((phone.tmp / "started").exists)
    sleeper.process.send_signal(signal.SIGSTOP)

    assert project.pytest("--npu-model", "quick").status == 0
    wait_until(
        lambda: not phone.find_processes("scripted_llm"), "the next holder to end the runner"
    )
    (phone.tmp / "go").touch()
    sleeper.process.send_signal(signal.SIGCONT)

    ended = sleeper.finish()
    assert ended.status == 0
    assert [a.fault and a.fault.cause for a in ended.run.attempts] == ["device-lost", None]


def test_a_held_device_serves_its_holder_alone(project, phone):
    project.write(
        "devices.yaml", {"devices": {"s24": {"adb": phone.serial}}, "lease": {"wait": "1s"}}
    )
    project.scripted()
    project.suite(greetings(2))
    hold = project.start("pytest-npu", "hold", "s24")
    hold.wait_for("Holding s24")

    assert project.pytest().status == 0
    stranger = project.pytest(env={"LOGNAME": "nightly"})
    assert [result.problem.cause for result in stranger.cases.values()] == ["no-device"] * 2
    assert project.cli("clean", env={"LOGNAME": "nightly"}).status == 1

    hold.process.send_signal(signal.SIGINT)
    assert hold.finish().status == 0
    assert not lease_text(phone)
