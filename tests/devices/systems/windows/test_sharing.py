from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_npu.core.errors import FarmFault
from pytest_npu.devices.transports.base import Upload
from tests.devices.systems.windows.conftest import run, runners
from tests.lab.sshd import wait_until


def test_the_lease_is_one_file_whatever_the_workdir(system, other_job, windows_lab):
    file = windows_lab.drive_c / "ProgramData" / "pytest-npu" / "lease"
    before = system.read_lease()
    assert before.text is None
    assert not system.swap_lease("stale", "mine")
    assert not file.exists()
    assert system.swap_lease(None, '{"a": "long %PATH% text"}')
    assert not other_job.swap_lease(None, "theirs")
    assert other_job.swap_lease('{"a": "long %PATH% text"}', "short")
    after = other_job.read_lease()
    assert after.text == file.read_text(encoding="ascii") == "short"
    assert after.boot_id == before.boot_id
    assert after.uptime > before.uptime
    assert system.swap_lease("short", None)
    assert not file.exists()


def test_no_swap_is_lost_in_a_race(system, other_job):
    def count(job):
        done = 0
        while done < 15:
            text = job.read_lease().text
            done += job.swap_lease(text, str(int(text or 0) + 1))

    with ThreadPoolExecutor() as pool:
        list(pool.map(count, [system, other_job] * 2))
    assert system.swap_lease("60", None)


def test_the_lease_is_read_during_an_upload(system, folder):
    def chunks():
        yield bytes(500_000)
        with ThreadPoolExecutor() as pool:
            yield pool.submit(system.read_lease).result().boot_id[:1].encode()

    system.upload([Upload(folder / "file", chunks(), 500_001)])
    assert system.list_files([folder])[folder / "file"].size == 500_001


def test_the_next_holder_ends_leftovers_and_their_owner_gets_no_result(
    system, other_job, windows_lab
):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, system, "spawn")
        wait_until(lambda: len(runners(windows_lab)) == 3, "the tree")
        other_job.end_leftovers()
        with pytest.raises(FarmFault, match="next holder"):
            running.result()
    wait_until(lambda: not runners(windows_lab), "the tree to end", 5)
    assert run(system, "exit", "4").exit_code == 4
