"""Pushing beside `sftp`, and what a case costs on Windows beside plain `ssh`."""

import hashlib
import os
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from pytest_npu.core.units import KIB, MIB
from pytest_npu.devices.systems.base import Launch
from pytest_npu.devices.systems.over_ssh import connect
from pytest_npu.devices.transports.base import Upload
from pytest_npu.devices.transports.ssh import SshTransport
from tests.lab import sshd, windows

PUSH_ROUNDS = 3
CASE_ROUNDS = 20


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def openssh(program, lab, *arguments, text=""):
    options = [f"Port={lab.port}", f"UserKnownHostsFile={lab.known_hosts}", "IdentitiesOnly=yes"]
    command = [program, "-F", "none", "-i", lab.key, *(f"-o{option}" for option in options)]
    subprocess.run([*command, *arguments], input=text.encode(), check=True, capture_output=True)


def hashed_chunks(file):
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(MIB):
            digest.update(chunk)
            yield chunk


def compare_push(title, board, files):
    def ours():
        with closing(SshTransport(board.address)) as transport:
            transport.upload(
                Upload(board.home / file.name, hashed_chunks(file), file.stat().st_size)
                for file in files
            )

    def theirs():
        batch = "".join(f'put "{file}"\n' for file in files)
        openssh("sftp", board, "-b", "-", f"{sshd.USER}@127.0.0.1", text=batch)

    seconds = {ours: [], theirs: []}
    for _ in range(PUSH_ROUNDS):
        for push, times in seconds.items():
            times.append(timed(push))
            for file in files:
                (board.home / file.name).unlink()
    we, they = median(seconds[ours]), median(seconds[theirs])
    print(f"{title}: {we:.2f} s with hashing, sftp {they:.2f} s, ratio {we / they:.2f}")


def pushes(folder):
    large = folder / "large"
    with large.open("wb") as stream:
        stream.writelines([os.urandom(MIB)] * 1024)
    small = [folder / f"small-{number}" for number in range(200)]
    for file in small:
        file.write_bytes(os.urandom(16 * KIB))
    with sshd.LinuxBoard(folder / "board") as board:
        compare_push("1 GiB", board, [large])
        compare_push("200 files of 16 KiB", board, small)


def cases(folder):
    with windows.WindowsLab(folder) as lab, closing(connect(lab.spec)) as system:
        program, model = system.workdir / "standin_llm.exe", system.workdir / "model"
        content = windows.standin_llm().read_bytes()
        system.upload(Upload(path, [content], len(content), 0o555) for path in (program, model))
        argv = (str(program), "exit", "0")
        launch = Launch(argv, system.workdir / "work", 60, files={"p": b"?"}, links={"m": model})

        def case():
            system.read_lease()
            system.swap_lease(None, "held")
            system.list_files([program, model])
            if system.run(launch, threading.Event()).exit_code != 0:
                raise RuntimeError("the stand-in failed")
            system.swap_lease("held", None)

        print(f"Windows, first case on a connection: {timed(case):.1f} s")
        plain = ("ssh", lab, f"{sshd.USER}@127.0.0.1", " ".join(argv))
        rounds = [(timed(case), timed(openssh, *plain)) for _ in range(CASE_ROUNDS)]
        ours, theirs = (1000 * median(times) for times in zip(*rounds, strict=True))
        print(f"Windows, a later case, program included: {ours:.0f} ms, plain ssh {theirs:.0f} ms")


def main():
    windows.setup()
    for measure, lab in ((pushes, sshd), (cases, windows)):
        if reason := lab.why_unavailable():
            print(f"{measure.__name__}: not measured, {reason}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder))


if __name__ == "__main__":
    main()
