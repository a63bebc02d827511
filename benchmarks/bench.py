"""What the benchmarks share."""

import io
import os
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from statistics import median
from unittest.mock import patch

from tests.e2e.user_project import UserProject
from tests.lab.android import PhoneLab


def timed(work, *arguments):
    os.sync()  # or it would pay for writing out what the work before it left in the page cache
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def in_turn(rounds, *measures):
    """The median of each measure, taken in turn so that all meet the same load."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(values) for values in zip(*taken, strict=True)]


@contextmanager
def project():
    with tempfile.TemporaryDirectory() as folder, closing(UserProject(Path(folder))) as made:
        yield made


@contextmanager
def phone_lab():
    with (
        tempfile.TemporaryDirectory() as folder,
        PhoneLab(folder) as lab,
        patch.dict(os.environ, lab.env),
    ):
        yield lab


def passing(run, *arguments):
    """Runs `project.pytest` or `project.cli` quietly. A run that fails is no measurement."""
    with redirect_stdout(io.StringIO()):
        ended = run(*arguments)
    if ended.status:
        raise RuntimeError(ended.out)
    return ended


def greetings(count):
    matrix = {"n": list(range(count))}
    return {"case-{n}": {"matrix": matrix, "generate": {"prompt": "Hello"}}}


def openssh(program, lab, *arguments, text=""):
    options = [f"Port={lab.port}", f"UserKnownHostsFile={lab.known_hosts}", "IdentitiesOnly=yes"]
    command = [program, "-F", "none", "-i", lab.key, *(f"-o{option}" for option in options)]
    subprocess.run([*command, *arguments], input=text.encode(), check=True, capture_output=True)
